"""Building datasets from video files and YouTube: decoding, features, shots and text."""
