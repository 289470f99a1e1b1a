"""The one image decoder, and images kept as their original bytes under their SHA-256."""

import hashlib
import io

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from ..storage.archives import FileReader, read_whole
from ..storage.errors import InputError, RowError
from ..storage.files import File
from ..storage.workspace import Workspace
from .stored_images import image_key

MAX_PIXELS = 80_000_000
MAX_BYTES = 100 * 2**20
MAX_ASPECT = 200  # encoders scale the short side up, which makes a thinner image enormous
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def decode(data: bytes) -> Image.Image:
    """Returns an upright RGB image, with transparency on white. An animation gives its first frame."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            _check_size(*image.size)
            image.load()
            return _rgb(ImageOps.exif_transpose(image))
    except UnidentifiedImageError:
        raise RowError("it is a web page, not an image" if is_web_page(data) else "it is not an image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise RowError(f"it has more than {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError) as error:
        raise RowError(f"the image is damaged ({error})") from None


def is_web_page(data: bytes) -> bool:
    return data[:1024].lstrip().startswith(b"<")


def jpeg_bytes(image: Image.Image) -> bytes:
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RowError(f"it has more than {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise RowError(f"one of its sides is more than {MAX_ASPECT} times the other")


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def check_file_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RowError(f"it is larger than {MAX_BYTES // 2**20} MiB")


def read_image_file(file: File, reader: FileReader | None = None) -> bytes:
    check_file_size(file.size)
    try:
        return reader.read(file) if reader else read_whole(file)
    except InputError as error:
        raise RowError(str(error)) from None


def image_id_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def store_image(workspace: Workspace, data: bytes) -> str:
    """Stores the image's bytes and returns its id. It is decoded in full first, so that a bad one is found now."""
    decode(data)
    image_id = image_id_of(data)
    workspace.write(image_key(image_id), data)
    return image_id


def load_image(workspace: Workspace, image_id: str) -> Image.Image:
    data = workspace.read_if_present(image_key(image_id)) or b""
    if image_id_of(data) != image_id:
        raise RowError(f"{image_key(image_id)} is missing or damaged; run memetrics verify")
    return decode(data)
