"""Boards as they lie on disk. They are read here, since every command takes an entry as a method."""
