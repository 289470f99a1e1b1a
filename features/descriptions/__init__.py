"""What identification needs of each image: its text, its local features and its vectors, and their cache."""
