"""Memes from the web: the one HTTP client, the archive of what it fetched, and the sites."""
