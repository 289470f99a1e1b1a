"""The models that turn memes into vectors. `catalog` and `weights` need no torch; the rest do."""
