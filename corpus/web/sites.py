"""The sites that can be scraped. Listing them imports none of their parsers."""

SITES = {"imgflip": "imgflip:Imgflip", "memegenerator": "memegenerator:MemeGenerator"}
"""Each one's `Site` class, as a path from this folder."""
