"""Vision-language models: what they are told, a fast path that reads a picture once, and three encoders."""
