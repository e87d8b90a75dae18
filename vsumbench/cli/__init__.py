"""The command line: parsing and printing only. Commands import their work when they run, to start quickly."""
