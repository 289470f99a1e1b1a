"""The encoders: pretrained networks that turn memes into vectors. `catalog` and `weights` need no torch."""
