"""The demo: a synthetic corpus, and the job that takes it through every step."""
