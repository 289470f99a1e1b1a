"""The humor paper's protocol: folds, heads, and what their predictions show."""
