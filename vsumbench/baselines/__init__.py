"""Reference baselines: one model a file, one trainer, and the experiments that run them."""
