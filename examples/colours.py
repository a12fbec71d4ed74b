"""Reduce a picture to 16 colours: python examples/colours.py [PICTURE]

Without a picture it paints one. It needs Pillow, and writes out/colours.png: before and after.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import covey


def sunset(height=300, width=450):
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1.5 : width * 1j]
    glow = np.exp(-np.hypot(x - 1, y - 0.55) * 4)[..., None]
    picture = [40, 60, 150] + y[..., None] * [230, 70, -110] + glow * [200, 200, 120]
    for level, colour in ((0.65, [90, 60, 100]), (0.8, [30, 70, 50])):
        is_hill = y > level + 0.06 * np.sin(9 * level * x + 20 * level)
        picture[is_hill] = np.outer(1.8 - y[is_hill], colour)
    grain = np.random.default_rng(0).normal(0, 3, picture.shape)
    return np.clip(picture + grain, 0, 255).astype(np.uint8)


picture = np.asarray(Image.open(sys.argv[1]).convert("RGB")) if sys.argv[1:] else sunset()
pixels = picture.reshape(-1, 3)
quantizer = covey.VectorQuantizer(16, random_state=0).fit(pixels)
codes = quantizer.encode(pixels)
reduced = quantizer.decode(codes).round().astype(np.uint8).reshape(picture.shape)

Path("out").mkdir(exist_ok=True)
Image.fromarray(np.hstack([picture, reduced])).save("out/colours.png")
print(f"{len(np.unique(pixels, axis=0)):,} colours became 16, stored as {codes.dtype} codes.")
print(f"A pixel is typically {quantizer.distortion_**0.5:.1f} away from its old colour.")
print("Wrote out/colours.png")
