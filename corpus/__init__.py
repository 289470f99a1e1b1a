"""What a meme is: its schema, its images, where it comes from, and the sets and labels over memes."""
