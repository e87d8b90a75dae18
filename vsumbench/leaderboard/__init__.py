"""Boards whose figures are recomputed from stored predictions, and their site."""
