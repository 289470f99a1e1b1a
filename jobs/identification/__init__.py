"""Meme identification as a job: gather images, describe them, search and compare, and give verdicts."""
