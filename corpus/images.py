"""The one image decoder, and images kept as their original bytes under their SHA-256."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION

from ..storage.errors import RowError
from ..storage.workspace import Workspace
from .image_bytes import image_id_of
from .stored_images import image_key

MAX_PIXELS = 80_000_000
MAX_ASPECT = 200  # encoders scale the short side up, which makes a thinner image enormous
_WHITE_IS_ZERO = 0
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def decode(data: bytes) -> Image.Image:
    """Returns an upright RGB image, with transparency on white. An animation gives its first frame."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            _check_size(*image.size)
            image.load()
            return _rgb(ImageOps.exif_transpose(image), getattr(image, "tag_v2", {}))
    except UnidentifiedImageError:
        raise RowError("it is a web page, not an image" if is_web_page(data) else "it is not an image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise RowError(f"it has more than {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError) as error:
        raise RowError(f"the image is damaged ({error})") from None


def file_ending(data: bytes) -> str:
    """Returns the usual ending for the file of an image that was stored."""
    with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        return "jpg" if image.format in ("JPEG", "MPO") else str(image.format).lower()


def is_web_page(data: bytes) -> bool:
    return data[:1024].lstrip().startswith(b"<")


def jpeg_bytes(image: Image.Image, quality: int = 85) -> bytes:
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=quality)
    return jpeg.getvalue()


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RowError(f"it has more than {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise RowError(f"one of its sides is more than {MAX_ASPECT} times the other")


def _rgb(image: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image, tiff_tags)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _in_eight_bits(grey: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    """Pillow would clip deep greys to white, and leaves a TIFF's word on their range unheeded."""
    values = np.asarray(grey)
    levels = 2 ** tiff_tags.get(BITSPERSAMPLE, [16])[0]
    if grey.mode == "F" and values.min() >= 0 and values.max() <= 1:
        values = np.round(values * 255)
    elif grey.mode.startswith("I;16"):
        values = values // (levels // 256)
    else:
        raise RowError("its numbers do not say which is white; save it with 8 or 16 bits a pixel")
    eight_bits = Image.fromarray(values.astype(np.uint8))
    return ImageOps.invert(eight_bits) if tiff_tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO else eight_bits


def store_image(workspace: Workspace, data: bytes) -> str:
    """Stores the image's bytes and returns its id. It is decoded in full first, so that a bad one is found now."""
    decode(data)
    image_id = image_id_of(data)
    workspace.write(image_key(image_id), data)
    return image_id


def load_image(workspace: Workspace, image_id: str) -> Image.Image:
    return decode(read_stored_image(workspace, image_id))


def read_stored_image(workspace: Workspace, image_id: str) -> bytes:
    data = workspace.read_if_present(image_key(image_id)) or b""
    if image_id_of(data) != image_id:
        raise RowError(f"{image_key(image_id)} is missing or damaged; run `memetrics verify`")
    return data
