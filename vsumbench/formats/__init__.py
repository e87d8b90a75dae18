"""Prediction and split files, one layout a module, each known by its content."""
