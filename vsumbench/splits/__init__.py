"""Making splits and auditing them."""
