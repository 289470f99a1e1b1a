"""The commands that tell memes from non-memes: identify and audit."""
