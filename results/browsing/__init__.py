"""A workspace held in memory to be looked through: its memes, views of them, searches, and models' answers."""
