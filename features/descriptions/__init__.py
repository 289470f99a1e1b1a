"""What identification needs of each image: its text, its local features and its vectors, and their cache."""

ROOT = "descriptions"
"""The cache's folder. It stands here so that `compact` can name it without the `identify` extra."""
