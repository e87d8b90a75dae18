"""Video files and YouTube -> datasets: decoding, features, shots and text."""
