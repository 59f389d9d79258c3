import unicodedata

import numpy as np
import pytest
from PIL import Image

from tests.sources.helpers import CLASSES, IMAGES, SHUFFLE, open_mine, panels, refusal

FOLDER = {"file": "pictures", "images": "file name", "labels": "labels.csv"}
GREY = IMAGES[..., :1]


def write_folder(folder, images):
    (folder / "pictures" / "all").mkdir(parents=True)
    for cell, image in enumerate(images):
        Image.fromarray(image.squeeze()).save(picture(folder, cell))
    rows = [f"all\\é {cell}.png,{','.join(map(str, CLASSES[cell]))}" for cell in SHUFFLE]
    (folder / "pictures" / "labels.csv").write_text("\n".join(["File_Name,shape,hue,x", *rows]), encoding="utf-8")


def picture(folder, cell):
    return folder / "pictures" / "all" / unicodedata.normalize("NFD", f"é {cell}.png")


@pytest.mark.parametrize("images", [IMAGES, GREY])
def test_a_folder_gives_its_pixels(tmp_path, images):
    write_folder(tmp_path, images)
    source = open_mine(tmp_path, **FOLDER)
    assert np.array_equal(panels(source), images)
    for cell, other in ((5, 6), (6, 5)):
        Image.fromarray(images[other].squeeze()).save(picture(tmp_path, cell))
    assert open_mine(tmp_path, **FOLDER).provenance.sha256 != source.provenance.sha256


def test_grey_images_stay_grey_however_they_were_saved(tmp_path):
    write_folder(tmp_path, GREY)
    for cell, mode in enumerate(["RGB", "RGBA", "LA", "P"]):
        Image.fromarray(GREY[cell, ..., 0]).convert(mode).save(picture(tmp_path, cell))
    Image.fromarray(GREY[4, ..., 0].astype(np.uint16) * 257).save(picture(tmp_path, 4))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY[5, ..., 0])).save(picture(tmp_path, 5), exif=exif)
    assert np.array_equal(panels(open_mine(tmp_path, **FOLDER)), GREY)


def test_one_coloured_image_makes_all_rgb(tmp_path):
    write_folder(tmp_path, [*GREY[:23], IMAGES[23]])
    assert np.array_equal(panels(open_mine(tmp_path, **FOLDER)), [*GREY[:23].repeat(3, axis=3), IMAGES[23]])


def test_transparency_needs_a_background(tmp_path):
    opaque = GREY > 100
    write_folder(tmp_path, np.concatenate([IMAGES, opaque * np.uint8(255)], axis=3))
    assert "Set `transparent_as`" in refusal(tmp_path, **FOLDER)
    assert np.array_equal(panels(open_mine(tmp_path, **FOLDER, transparent_as=9)), np.where(opaque, IMAGES, 9))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "no such file"),
        (lambda path: path.write_text("text"), "not a readable image"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (lambda path: path.write_text(""), "It is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:80]), "damaged or cut short"),
        (lambda path: Image.new("RGB", (9, 9)).save(path), "is 9x9, but"),
        (lambda path: Image.new("1", (3000, 1)).save(path), "2048 pixels or less"),
    ],
)
def test_a_bad_image_is_named(tmp_path, spoil, message):
    write_folder(tmp_path, IMAGES)
    spoil(picture(tmp_path, 17))
    text = refusal(tmp_path, **FOLDER)
    assert message in text
    assert "17.png" in text


def test_a_folder_needs_its_csv(tmp_path):
    write_folder(tmp_path, IMAGES)
    assert "set `labels` to a CSV" in refusal(tmp_path, file="pictures")
    assert "no labels file" in refusal(tmp_path, **FOLDER | {"labels": "other.csv"})
