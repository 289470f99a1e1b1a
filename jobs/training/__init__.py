"""The commands that learn from labels: cv, experiments, train and predict."""
