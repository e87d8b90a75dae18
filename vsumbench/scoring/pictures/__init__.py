"""Predicted against annotated scores, as a page or a figure. Needs the extra `report`."""
