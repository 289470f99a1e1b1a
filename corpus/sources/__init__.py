"""Where memes come from."""
