"""The identification paper's protocol: what two images share, what is new in each, and what that makes them."""
