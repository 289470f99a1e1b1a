"""What these commands share: gather images, describe them, search and compare, and give verdicts."""
