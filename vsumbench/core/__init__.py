"""The types that every other package shares, errors, and safe reading and writing."""
