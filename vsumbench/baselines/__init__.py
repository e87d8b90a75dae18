"""Reference baselines: one model a file, one trainer and the runner."""
