"""An encoder of your own: the colours of a template.

pip install ./examples/own-encoder    # on the client and on every worker
memetrics embed --encoder palette
memetrics cv --labels humor --model plain+palette
"""

import numpy as np

from memetrics.features import CustomEncoder

LEVELS = 4


class Palette(CustomEncoder):
    view = "template"  # or "caption", or "meme" for both
    width = LEVELS**3
    version = "1"  # change it whenever the vectors would change

    def encode(self, texts, images):
        return [self.shares(image) for image in images]

    def shares(self, image):
        """The share of the pixels in each cell of the colour cube."""
        cells = np.asarray(image).reshape(-1, 3) // (256 // LEVELS)
        return np.bincount(cells @ [LEVELS**2, LEVELS, 1], minlength=self.width) / len(cells)
