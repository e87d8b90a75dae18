"""From predictions and a dataset to a signed result, and the rows to read it beside."""
