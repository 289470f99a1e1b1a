"""The explorer: a read-only site over one workspace."""
