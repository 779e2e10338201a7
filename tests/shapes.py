"""Photos of a wide bar and a tall post. A stored checkpoint hashes their pixels, so they cannot change."""

from functools import partial

import numpy as np

from bitspot import Box, Photo


def _draw(seed, boxes):
    image = np.random.RandomState(seed).randint(90, 170, (24, 32)).repeat(5, 0).repeat(5, 1).astype(np.uint8)
    for box in boxes:
        area = image[box.y : box.y + box.height, box.x : box.x + box.width]
        area[:] = 30 if box.label == "bar" else 230
        area[4:-4, 4:-4] = 255 - area[0, 0]
    return image


def shape_photos(count, seed=0):
    photos = []
    for number in range(1000 * seed, 1000 * seed + count):
        x, y, other_x, other_y = np.random.RandomState(number).randint(8, 50, 4).tolist()
        boxes = (Box("bar", x, y, 48, 18), Box("post", 100 + other_x // 2, other_y, 20, 50))
        photos.append(Photo(f"{number}.png", partial(_draw, number, boxes), boxes))
    return photos
