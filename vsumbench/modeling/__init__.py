"""Devices and Hugging Face models, for builders and baselines alike."""
