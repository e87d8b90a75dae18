"""The checkpoints that the models' authors released: their keys, their files, and runs made from them."""
