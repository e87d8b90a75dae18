"""Making splits and auditing them. Catalogs are all that either needs."""
