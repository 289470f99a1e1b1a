"""The gallery of verdicts that identify and audit write."""
