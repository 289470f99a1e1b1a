"""Takes a family of finished memes apart: into its blank, the positions of its boxes, and each caption."""
