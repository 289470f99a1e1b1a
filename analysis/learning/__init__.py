"""Supervised learning on arrays: folds, heads, metrics, and what predictions show."""
