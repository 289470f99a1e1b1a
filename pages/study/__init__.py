"""The annotation server: its routes, its screens and its SQLite file."""
