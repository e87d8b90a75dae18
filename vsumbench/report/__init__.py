"""Showing results: tables in every format, plots and pages. It computes no scores."""
