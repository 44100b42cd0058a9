"""Record the attack that the home page plays: `python -m scripts.record_attack`."""

import numpy as np

from advlab import photos
from advlab.ui.photo_lab import recording

if __name__ == "__main__":
    network, recipe = photos.load_network(), recording.recipe()
    original = recipe.picture.image
    images = [original, *(step.image for step in photos.pgd(network, original, **recipe.arguments))]
    changes = np.diff(np.stack([original, *images]), axis=0)
    np.savez_compressed(recording.FILE, changes=changes, probabilities=network.probabilities(images))
