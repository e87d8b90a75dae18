"""A module for each dataset, which defines its `SPEC` (see core/spec.py), and the readers that they share."""
