"""Best-worst studies: their steps, their files, and the server that collects answers."""
