import numpy as np
import pytest
from PIL import Image

from memetrics.corpus.image_bytes import read_image_file
from memetrics.corpus.images import decode, load_image, store_image
from memetrics.corpus.stored_images import image_key
from memetrics.storage.errors import RowError
from memetrics.storage.files import find_file
from tests.support.data import encoded, picture

RED, WHITE = (255, 0, 0), (255, 255, 255)


def see_through_palette():
    image = Image.new("P", (8, 8), 0)
    image.putpalette([0, 0, 0])
    return encoded(image, transparency=0)


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0))), WHITE),
        (encoded(Image.new("LA", (8, 8), (0, 0))), WHITE),
        (see_through_palette(), WHITE),
        (encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), RED),
        (encoded(Image.fromarray(np.full((8, 8), 0x8000, np.uint16))), (128, 128, 128)),
        (encoded(Image.new("RGB", (8, 8), RED), "WEBP", lossless=True), RED),
        (encoded(Image.new("RGB", (8, 8), RED), "GIF", save_all=True, append_images=[Image.new("RGB", (8, 8))]), RED),
    ],
    ids=["alpha", "grey alpha", "palette", "CMYK", "16-bit", "WebP", "animation"],
)
def test_every_mode_becomes_rgb(data, colour):
    image = decode(data)
    assert image.mode == "RGB"
    assert image.getpixel((4, 4)) == pytest.approx(colour, abs=2)


def test_exif_rotation_is_applied():
    image = Image.new("RGB", (4, 2), WHITE)
    image.putpixel((0, 0), RED)
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = decode(encoded(image, exif=exif))
    assert (upright.size, upright.getpixel((1, 0))) == ((2, 4), RED)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not an image"),
        (b"<!DOCTYPE html><h1>404</h1>", "web page"),
        (picture(0, (300, 300), "JPEG")[:1500], "damaged"),
        (encoded(Image.new("1", (9000, 9000)))[:200], "pixels"),
        (encoded(Image.new("1", (15000, 15000)))[:200], "pixels"),
        (encoded(Image.new("1", (1000, 1))), "times the other"),
    ],
    ids=["empty", "page", "truncated", "large", "huge", "thin"],
)
def test_bad_images_give_their_reason(data, reason):
    with pytest.raises(RowError, match=reason):
        decode(data)


def test_images_keep_their_bytes_and_a_changed_one_is_noticed(workspace):
    image_id = store_image(workspace, picture(1))
    assert workspace.read(image_key(image_id)) == picture(1)
    workspace.write(image_key(image_id), picture(2))
    with pytest.raises(RowError, match="damaged"):
        load_image(workspace, image_id)


def test_a_damaged_image_is_not_stored(workspace):
    with pytest.raises(RowError, match="damaged"):
        store_image(workspace, picture(0, (300, 300), "JPEG")[:1500])
    assert workspace.folders("") == []


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "vast.png").open("wb") as file:
        file.truncate(100 * 2**20 + 1)
    with pytest.raises(RowError, match="larger than 100 MiB"):
        read_image_file(find_file(str(tmp_path / "vast.png")))
