"""Synthetic images with enough detail to be matched, and the ways in which people reuse and repost them."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from memetrics.corpus.drawing import draw_meme
from memetrics.corpus.positions import Position

TOP_AND_BOTTOM = [Position(0, 0, 1, 0.2), Position(0, 0.8, 1, 0.2)]


def scene(seed, size=(400, 320)):
    """Shapes on a wash of colour."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(30, 220, (3, 3, 3), dtype=np.uint8)).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for _ in range(size[0] * size[1] // 700):
        corners = rng.uniform(0, size) + rng.normal(0, 13, (3 + seed % 4, 2))
        colour = tuple(rng.integers(0, 256, 3).tolist())
        if seed % 3:
            draw.polygon(corners.ravel().tolist(), colour)
        else:
            draw.ellipse([*corners.min(axis=0), *corners.max(axis=0)], colour)
    return image


def macro(picture, upper, lower=""):
    meme = draw_meme(picture, [upper, lower], TOP_AND_BOTTOM).image
    return meme.resize((400, meme.height * 2 // 3))


def written(image, place, text, size=24, colour="black"):
    image = image.copy()
    ImageDraw.Draw(image).text(place, text, colour, ImageFont.load_default(size))
    return image


def stacked(*parts):
    image = Image.new("RGB", (max(part.width for part in parts), sum(part.height for part in parts)), "white")
    for number, part in enumerate(parts):
        image.paste(part, (0, sum(above.height for above in parts[:number])))
    return image


def under_white_space(picture, text):
    return stacked(written(Image.new("RGB", (picture.width, 70), "white"), (12, 20), text), picture)


def with_sticker(picture, sticker, place):
    picture, disc = picture.copy(), Image.new("L", sticker.size)
    ImageDraw.Draw(disc).ellipse([0, 0, *sticker.size], 255)
    picture.paste(sticker, place, disc)
    return picture


def in_app(picture, text):
    """A screenshot: the same bars and icons around any post."""
    page = Image.new("RGB", (420, 520), "white")
    draw = ImageDraw.Draw(page)
    draw.rectangle([0, 0, 420, 44], "#2a5db0")
    for number in range(6):
        draw.regular_polygon((40 + 68 * number, 492, 13), 3 + number, 20 * number, outline="black", width=2)
        draw.regular_polygon((40 + 68 * number, 22, 10), 8 - number, 10 * number, "white")
    page.paste(picture, (10, 130))
    return written(page, (12, 70), text)


def recompressed(image, quality):
    data = io.BytesIO()
    image.save(data, "JPEG", quality=quality)
    return Image.open(data).convert("RGB")


def framed(image, width, colour):
    frame = Image.new("RGB", (image.width + 2 * width, image.height + 2 * width), colour)
    frame.paste(image, (width, width))
    return frame


def cropped(image, *shares):
    return image.crop([round(share * side) for share, side in zip(shares, image.size * 2, strict=True)])


REPOSTS = {
    "identical": lambda image: image,
    "shrunk": lambda image: image.resize((image.width * 11 // 20, image.height * 11 // 20)),
    "stretched": lambda image: image.resize((image.width * 13 // 10, image.height)),
    "recompressed": lambda image: recompressed(image, 15),
    "grey": lambda image: image.convert("L").convert("RGB"),
    "trimmed": lambda image: cropped(image, 0.07, 0.05, 0.95, 0.94),
    "line-cropped": lambda image: cropped(image, 0, 0, 1, 0.75),
    "framed": lambda image: framed(image, 40, "black"),
    "watermarked": lambda image: written(image, (image.width - 130, image.height // 2), "@daily.laughs", 18, "white"),
    "stamped": lambda image: written(image, (image.width // 4, image.height // 2), "FunnyHub", 26, "white"),
    "credit-bar": lambda image: stacked(
        image, written(Image.new("RGB", (image.width, 26)), (8, 4), "laughs.example.org", 16, "white")
    ),
    "logo": lambda image: with_sticker(image, scene(99, (50, 50)), (image.width - 54, image.height - 54)),
}
