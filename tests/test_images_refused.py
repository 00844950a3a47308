"""What is not a picture, or is too large, is refused with a true reason and no noise."""

import struct
import threading
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image
from test_images import PICTURE, encoded, tiff

from lookalike.errors import UnreadableImage
from lookalike.images import MAX_FILE_BYTES, could_be_image, decode, is_raw_name, limits, read_image
from lookalike.images.quiet import quietly

KINDS = ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "QOI", "JXL"]
TEXTS = [
    b"BMW and Audi are cars.\n" * 40,
    b"P1 is the first priority\n",
    b"P2 3 4 are the next\n",
    b"GIF89a is a format from 1989\n",
    b"Name: a header that Pillow's IM reader would try\n",
    b"#define size 3\n",
    b"x" * 128 + b"DICM is how such files begin",
    b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 10 10\n",
    "a,b\n1,2\n".encode("utf-16") * 30,
    b"The free mdat atoms are described below\n",
    b"GATTACA and so on\n".ljust(188) * 9,
    bytes(600),
]


def blank_png(width, height, with_rows=True):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    rows = zlib.compress(bytes((1 + (width + 7) // 8) * height if with_rows else 1), 1)
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.parametrize("data", TEXTS)
def test_other_content_is_no_picture(data):
    assert not could_be_image("notes.txt", data[:512])
    assert could_be_image("misnamed.JPG", data[:512])
    with pytest.raises(UnreadableImage, match="not an image"):
        decode(data)


@pytest.mark.parametrize("kind", KINDS)
def test_cut_off_files(kind, capfd):
    data = encoded(PICTURE, kind)
    assert could_be_image("no extension", data[:512])
    for share in 0.1, 0.5, 0.9:
        with pytest.raises(UnreadableImage, match=f"{kind} file is .*cut off"):
            decode(data[: int(share * len(data))])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_a_picture_or_a_reason(kind, capfd, caplog):
    rng = np.random.default_rng(0)
    data = tiff(PICTURE, compression="lzw") if kind == "TIFF" else encoded(PICTURE, kind)
    for _ in range(15):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(32, 400, 3)] = rng.integers(0, 256, 3)
        try:
            assert decode(damaged.tobytes()).pixels.shape[2] == 3
        except UnreadableImage as error:
            assert "\n" not in str(error)
    assert capfd.readouterr() == ("", "") and not caplog.records


JPEG_OPTIONS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}]


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(options):
    for picture in PICTURE, PICTURE[..., 0], np.tile(PICTURE, (12, 12, 1)):
        data = encoded(picture, "JPEG", **options)
        for ending in b"", b"\xff", bytes(500), data[-2:] + bytes(500):
            assert np.array_equal(decode(data[:-2] + ending).pixels, decode(data).pixels)


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_a_jpeg_that_lacks_more_is_refused_wherever_it_was_cut(options):
    data = encoded(PICTURE[:32, :48], "JPEG", **options)
    for length in range(data.index(b"\xff\xda"), len(data) - 2):
        for rest in b"", bytes(len(data) - length):
            with pytest.raises(UnreadableImage, match="cut off"):
                decode(data[:length] + rest)


def test_paths_that_cannot_be_read(tmp_path):
    (tmp_path / "empty.jpg").touch()
    for name, reason in ("empty.jpg", "is empty"), ("absent.jpg", "no such file"), (".", "directory"):
        with pytest.raises(UnreadableImage, match=reason) as refusal:
            decode(tmp_path / name)
        assert tmp_path.name not in str(refusal.value)
        with pytest.raises(UnreadableImage, match=tmp_path.name):
            read_image(tmp_path / name)


@pytest.mark.parametrize(
    "source", [None, np.zeros(5), np.zeros((0, 4)), np.zeros((3, 8, 8)), np.array([["a"]])]
)
def test_objects_that_are_no_picture(source):
    with pytest.raises(UnreadableImage, match="not a picture"):
        decode(source)


@pytest.mark.parametrize("kind", KINDS)
def test_every_decoder_keeps_the_pixel_limit(kind, monkeypatch):
    data = encoded(PICTURE, kind)
    monkeypatch.setattr(limits, "MAX_PIXELS", 96 * 64 - 1)
    with pytest.raises(UnreadableImage, match="too large"):
        decode(data)


def test_the_limit_is_above_pillows_which_stays_as_it_was():
    usual = Image.MAX_IMAGE_PIXELS
    assert decode(blank_png(16320, 12240)).pixels.shape == (384, 512, 3)
    with pytest.raises(UnreadableImage, match="500 million pixels"):
        decode(blank_png(30000, 30000, with_rows=False))
    assert usual == Image.MAX_IMAGE_PIXELS


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.jpg", "wb") as file:
        file.write(encoded(PICTURE, "JPEG"))
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UnreadableImage, match="4 GiB"):
        decode(tmp_path / "huge.jpg")


def test_other_threads_keep_their_warnings():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        with quietly():
            warnings.warn("a decoder's", stacklevel=1)
            thread = threading.Thread(target=warnings.warn, args=["the host's"])
            thread.start()
            thread.join()
        warnings.warn("afterwards", stacklevel=1)
    assert [str(warning.message) for warning in seen] == ["the host's", "afterwards"]


def test_reading_does_not_make_the_hosts_warnings_repeat():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        for _ in range(3):
            decode(PICTURE)
            warnings.warn("the host's", stacklevel=1)
    assert len(seen) == 1


def test_raw_names():
    assert is_raw_name("IMG_1.CR3") and is_raw_name("a.b.nef")
    assert not is_raw_name("nef") and not is_raw_name("a.nef.jpg")
