"""Boards whose scores are recomputed from stored predictions, and their site."""
