"""Summaries that people watch."""
