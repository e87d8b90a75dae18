"""What a paper needs at the end: its main table, and its references."""
