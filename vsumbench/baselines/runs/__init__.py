"""Runs: a model on the folds of a split, its tuning, its folder, and predictions from its checkpoints."""
