"""The templates that finished memes are taken apart into."""
