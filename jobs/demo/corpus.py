"""A synthetic corpus. A meme is "funny" when its punchline is absurd, with one label in ten flipped."""

import colorsys
import io
import random
from dataclasses import dataclass

from PIL import Image, ImageDraw

_SETUPS = [
    "opens the laptop", "walks into the office", "starts a new diet", "goes to the gym", "reads the manual",
    "wakes up early", "checks the fridge", "joins the meeting", "books a holiday", "fixes one bug",
    "visits the dentist", "takes the bus", "does the laundry", "writes a to-do list", "waters the plants",
]  # fmt: skip
_ABSURD = (
    ["is adopted by", "declares war on", "gets outsmarted by", "marries", "is knighted by", "owes money to"],
    ["a haunted toaster", "three raccoons", "the moon", "a goose in a wig", "a sentient pickle", "a tiny wizard"],
)
_MUNDANE = (
    ["then looks at", "and later finds", "then puts away", "and thinks about", "then picks up", "and checks"],
    ["the calendar", "some paperwork", "a glass of water", "the weekly schedule", "a receipt", "the keys"],
)
_UNWANTED = ["what the hell", "déjà vu, encore"]


@dataclass(frozen=True)
class Meme:
    meme_id: str
    upper: str
    lower: str
    votes: int
    label: int


@dataclass(frozen=True)
class Template:
    name: str
    png: bytes
    memes: list[Meme]


def draw_corpus(templates: int = 24, captions: int = 30, seed: int = 0) -> list[Template]:
    """Returns the templates with their memes. Every twelfth is too small for the filter, and a few break its rules."""
    rng = random.Random(seed)
    return [
        Template(
            f"face-{number:02d}",
            _draw_face(rng),
            [
                _write_meme(rng, f"demo{number:02d}x{place:03d}")
                for place in range(captions // (1 if (number + 1) % 12 else 4))
            ],
        )
        for number in range(templates)
    ]


def _write_meme(rng: random.Random, meme_id: str) -> Meme:
    is_absurd = rng.random() < 0.5
    verbs, things = _ABSURD if is_absurd else _MUNDANE
    upper = rng.choice(_UNWANTED if rng.random() < 0.06 else _SETUPS)
    label = int(is_absurd != (rng.random() < 0.1))
    return Meme(meme_id, upper, f"{rng.choice(verbs)} {rng.choice(things)}", int(rng.paretovariate(0.8)), label)


def _draw_face(rng: random.Random) -> bytes:
    def colour(hue: float, lightness: float) -> tuple[int, ...]:
        return tuple(int(255 * channel) for channel in colorsys.hls_to_rgb(hue % 1, lightness, 0.7))

    hue = rng.random()
    size = 320
    middle = 160
    image = Image.new("RGB", (size, size))
    draw = ImageDraw.Draw(image)
    for ray in range(12):
        draw.pieslice((-size, -size, 2 * size, 2 * size), 30 * ray, 30 * ray + 30, colour(hue, 0.35 + ray % 2 / 6))
    draw.regular_polygon((middle, middle, 95), rng.randint(5, 12), rng.randint(0, 60), colour(hue + 0.5, 0.72), "black")
    gap = rng.randint(24, 38)
    gaze = rng.randint(-7, 7)
    for eye in (middle - gap, middle + gap):
        draw.circle((eye, middle - 20), rng.randint(14, 21), "white", "black", 2)
        draw.circle((eye + gaze, middle - 20), 6, "black")
    start = rng.choice([10, 190])
    draw.arc((middle - 38, middle + 20, middle + 38, middle + 56), start, start + 160, "black", 6)
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()
