"""The local store under VSUMBENCH_HOME: downloads, imports, loading and export."""
