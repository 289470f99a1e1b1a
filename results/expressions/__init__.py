"""Choosing memes by an SQL expression over their columns, labels, verdicts, predictions and sets."""
