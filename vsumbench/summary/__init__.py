"""From scores to shots to a summary, on plain arrays."""
