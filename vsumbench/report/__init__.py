"""Showing results: tables in every format, plots and pages. It knows nothing of how figures are made."""
