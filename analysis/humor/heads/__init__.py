"""Heads: the small networks that learn labels from cached features."""
