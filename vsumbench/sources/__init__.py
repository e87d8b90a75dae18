"""A module for each dataset, which states it as `SPEC` (see core/spec.py), and the readers that they share."""
