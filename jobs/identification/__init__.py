"""The commands that find what images share: identify, audit and leakage."""
