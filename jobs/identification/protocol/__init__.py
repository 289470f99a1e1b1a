"""What identify and audit share: gather images, describe them, search and compare, and give verdicts."""
