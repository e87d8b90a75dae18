"""Reference baselines: one model a file, one training loop, and the experiments that run them."""
