"""A workspace held in memory to be looked through: its memes, searches among them, and models' answers."""
