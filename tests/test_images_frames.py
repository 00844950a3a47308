"""Every page and frame of a file, one at a time."""

import doctest
import io
import struct
import tracemalloc
import warnings

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from dicom_files import file as dicom
from helpers import scene
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from test_images import encoded, gap

from lookalike.errors import UnreadableImage
from lookalike.images import decode, decode_frames, limits, metadata, read_image, reading
from lookalike.images.dicom import frames as dicom_frames

SCENES = [cv2.GaussianBlur(scene(seed), (0, 0), 2) for seed in range(5)]


def animation(pictures, kind, **options):
    first, *rest = (Image.fromarray(p) if isinstance(p, np.ndarray) else p for p in pictures)
    return encoded(first, kind, save_all=True, append_images=rest, **options)


def pages(*written, **options):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, **options) as file:
        for page in written:
            samples, settings = page if isinstance(page, tuple) else (page, {})
            file.write(samples, metadata=None, **settings)
    return stream.getvalue()


def heif(pictures, **options):
    file, stream = pillow_heif.HeifFile(), io.BytesIO()
    for picture in pictures:
        file.add_from_pillow(Image.fromarray(picture))
    file.save(stream, quality=95, **options)
    return stream.getvalue()


def dcx(pictures):
    parts = [encoded(picture, "PCX") for picture in pictures]
    starts = np.cumsum([4 * len(parts) + 8, *map(len, parts[:-1])])
    return b"\xb1\x68\xde\x3a" + struct.pack(f"<{len(parts) + 1}I", *starts, 0) + b"".join(parts)


def fli(greys):
    height, width = greys[0].shape
    header = struct.pack("<IHHHHHHI", 0, 0xAF12, len(greys), width, height, 8, 0, 70).ljust(128, b"\0")
    start = struct.pack("<IHH8xIH", 22 + height * width, 0xF1FA, 1, 6 + height * width, 16)
    return header + b"".join(start + grey.tobytes() for grey in greys)


def numbers(data, **options):
    return [decoded.frame for decoded in decode_frames(data, **options)]


def until_it_fails(data, reason, **options):
    read = []
    with pytest.raises(UnreadableImage, match=reason):
        read.extend(decoded.frame for decoded in decode_frames(data, **options))
    return read


def jpeg_ls(pictures, **options):
    stored = encapsulate([bytes(imagecodecs.jpegls_encode(picture)) for picture in pictures], **options)
    return dicom(*pictures, syntax=uid.JPEGLSLossless, PixelData=stored)


WRITERS = {
    "GIF": (lambda pictures: animation(pictures, "GIF"), 0),
    "APNG": (lambda pictures: animation(pictures, "PNG"), 0),
    "WebP": (lambda pictures: animation(pictures, "WEBP", quality=95), 0),
    "AVIF": (lambda pictures: animation(pictures, "AVIF", quality=95, speed=10), 0),
    "DCX": (dcx, 0),
    "TIFF": (lambda pictures: pages(*pictures), 0),
    "LZW BigTIFF": (
        lambda pictures: pages(*((p, {"compression": "lzw"}) for p in pictures), bigtiff=True),
        0,
    ),
    "YCbCr TIFF": (
        lambda pictures: animation([Image.fromarray(p).convert("YCbCr") for p in pictures], "TIFF"),
        0,
    ),
    "HEIF": (lambda pictures: heif(pictures, primary_index=3), 3),
    "DICOM": (lambda pictures: dicom(*pictures), 2),
    "DICOM with offsets": (lambda pictures: jpeg_ls(pictures, fragments_per_frame=2), 2),
    "DICOM without": (lambda pictures: jpeg_ls(pictures, has_bot=False), 2),
    "DICOM in fragments": (lambda pictures: jpeg_ls(pictures, has_bot=False, fragments_per_frame=3), 2),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_frame_is_read_and_the_cover_comes_first(kind):
    write, cover = WRITERS[kind]
    data = write(SCENES)
    frames = list(decode_frames(data))
    assert [each.frame for each in frames] == [cover, *(n for n in range(5) if n != cover)]
    assert decode(data).frame == cover
    for each in frames:
        alone = decode(data, frame=each.frame)
        assert gap(each.pixels, SCENES[each.frame]) < 5
        assert np.array_equal(each.pixels, alone.pixels) and each.metadata == alone.metadata
        assert each.metadata["frames"] == 5
    assert numbers(data, only=[4, 1, cover, 1]) == [cover, 1, 4]
    assert numbers(data, only=[]) == []
    assert until_it_fails(data, "no frame 5", only=[5, 4]) == [4]
    for absent in 5, -1, 1.5:
        with pytest.raises(UnreadableImage, match="from 0 to 4"):
            read_image(data, frame=absent)
    assert "frames" not in decode(write(SCENES[:1]) if kind != "HEIF" else heif(SCENES[:1])).metadata


def sequence(pictures, folder, still=None):
    """A video's track under HEIF's brand, perhaps after a still image."""
    writer = cv2.VideoWriter(str(path := folder / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 5, (96, 64))
    for picture in pictures:
        writer.write(picture[..., ::-1].copy())
    writer.release()
    video = bytearray(path.read_bytes().replace(b"vide", b"pict"))
    video = video.replace(b"mp4v", b"mjpg")  # libheif insists on a codec that it knows; FFmpeg is not misled
    video[8:12] = b"msf1"
    if still is None:
        return bytes(video)
    start, brands = heif([still]), int.from_bytes(video[:4])
    offset = video.rindex(b"stco") + 12  # of the track's only chunk
    struct.pack_into(">I", video, offset, int.from_bytes(video[offset : offset + 4]) + len(start) - brands)
    return start + video[brands:]


@pytest.mark.parametrize("with_still", [False, True])
def test_a_heif_sequence(with_still, tmp_path, capfd):
    data = sequence(SCENES[1:], tmp_path, SCENES[0]) if with_still else sequence(SCENES, tmp_path)
    frames = list(decode_frames(data))
    assert [gap(each.pixels, SCENES[each.frame]) < 6 for each in frames] == [True] * 5
    assert np.array_equal(read_image(data, frame=3), frames[3].pixels)
    assert frames[3].metadata == {"width": 96, "height": 64, "format": "HEIF", "frames": 5}
    assert capfd.readouterr() == ("", "")


def test_fli():
    greys = [picture[..., 0] for picture in SCENES]
    assert [gap(each.pixels, greys[each.frame]) for each in decode_frames(fli(greys))] == [0] * 5


@pytest.mark.parametrize("write", [lambda pictures: pages(*pictures), heif, dcx])
def test_each_frame_has_its_own_size(write):
    data = write([SCENES[0], SCENES[1][:32, :48].copy(), np.rot90(SCENES[2]).copy()])
    sizes = [
        (each.metadata["width"], each.metadata["height"], each.pixels.shape) for each in decode_frames(data)
    ]
    assert sizes == [(96, 64, (64, 96, 3)), (48, 32, (32, 48, 3)), (64, 96, (96, 64, 3))]


def test_what_is_no_frame():
    a, b = SCENES[:2]
    mask = np.ones(a.shape[:2], bool), {"subfiletype": 4, "photometric": "mask"}
    tiled = {"tile": (16, 16)}
    marked = pages((a[::4, ::4], {"subfiletype": 1}), a, mask, (a[::2, ::2], {"subfiletype": 1}), b)
    unmarked = pages((a, tiled), (a[::2, ::2], tiled), (a[::4, ::4], tiled), (b, tiled), (b[::2, ::2], tiled))
    for data in marked, unmarked:
        assert [gap(each.pixels, SCENES[each.frame]) for each in decode_frames(data)] == [0, 0]
        assert decode(data).metadata["frames"] == 2
    slide = pages((a, {"description": "Aperio Image Library v12", **tiled}), (b, {"description": "label"}))
    for data in slide, animation([a, b], "MPO"), encoded(a, "ICO", sizes=[(16, 16), (32, 32)]):
        assert numbers(data, repeats=True) == [0] and "frames" not in decode(data).metadata


def test_a_picture_in_memory_is_one_frame_and_stays_where_it_is():
    with Image.open(io.BytesIO(animation(SCENES, "PNG"))) as image:
        assert gap(read_image(image, frame=3), SCENES[3]) == 0 and image.tell() == 0
        image.seek(2)
        assert gap(read_image(image), SCENES[2]) == 0 and image.tell() == 2
    with pytest.raises(UnreadableImage, match="only frame 0"):
        read_image(SCENES[0], frame=1)


def test_repeats_of_the_cover_or_the_last_kept_are_left_out():
    a, b, c = SCENES[:3]
    data = pages(a, a, b, b, a, b, c, b)
    assert numbers(data) == [0, 2, 6, 7]
    assert numbers(data, repeats=True) == list(range(8))
    assert numbers(data, only=[0, 1]) == [0, 1]


def test_dither_and_codec_noise_are_no_change():
    rng = np.random.default_rng(0)
    a, b = (cv2.resize(picture, (300, 200)) for picture in SCENES[:2])
    noisy = [np.clip(p + rng.normal(0, 1, a.shape), 0, 255).round().astype(np.uint8) for p in (a, a, a, b, b)]
    dithered = [Image.fromarray(picture).convert("P") for picture in noisy]
    for data in animation(dithered, "GIF"), animation(noisy, "WEBP", quality=80):
        assert decode(data).metadata["frames"] == 5
        assert numbers(data) == [0, 3]


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "WEBP"])
def test_pages_that_differ_in_a_word_are_kept(kind):
    def page(word):
        paper = np.full((1754, 1240), 255, np.uint8)
        for line in range(40):
            text = f"The sum is {word if line == 20 else 'due'} by the end of the month, as agreed"
            cv2.putText(paper, text, (100, 100 + 38 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 0, 2)
        return paper

    assert numbers(animation([page("due"), page("paid"), page("owed")], kind, method=0)) == [0, 1, 2]


def test_neighbouring_slices_are_kept():
    y, x = np.mgrid[:64, :64]
    slices = [np.uint8(200 * np.exp(-((x - 32) ** 2 + (y - 32) ** 2) / (200 + 10 * z))) for z in range(5)]
    assert len(numbers(dicom(*slices))) == len(numbers(pages(*slices))) == 5


def test_past_the_limit_frames_are_evenly_spaced(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES", 5)
    greys = [np.full((2, 2), 10 + 10 * n, np.uint8) for n in range(21)]
    assert numbers(pages(*greys)) == numbers(animation(greys, "GIF")) == [0, 5, 10, 15, 20]
    assert numbers(dicom(*greys[:18])) == [9, 0, 4, 13, 17]


def test_an_animation_is_read_only_so_far(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANIMATION_PIXELS", 3 * 256 * 256)
    data = animation(SCENES, "GIF")
    assert numbers(data) == [0, 1, 2] and decode(data).metadata["frames"] == 5
    with pytest.raises(UnreadableImage, match="first 3 frames"):
        decode(data, frame=3)


def test_an_animation_past_pillows_own_limit(monkeypatch):
    data = animation(SCENES, "GIF", disposal=2)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert [gap(each.pixels, SCENES[each.frame]) < 5 for each in decode_frames(data)] == [True] * 5


@pytest.mark.parametrize("kind", ["GIF", "APNG", "TIFF", "DCX"])
def test_a_cut_off_file_gives_what_it_has_and_names_the_frame(kind):
    data = WRITERS[kind][0](SCENES)
    read = until_it_fails(data[: len(data) // 2], "frame 2 cannot be read: .*cut off")
    assert read == [0, 1]
    assert until_it_fails(data[: len(data) // 10], f"^the {decode(data).metadata['format']} file") == []


def test_a_damaged_frame_does_not_spoil_the_next():
    stored = [bytes(imagecodecs.jpegls_encode(picture)) for picture in SCENES]
    stored[1] = b"junk"
    data = dicom(*SCENES, syntax=uid.JPEGLSLossless, PixelData=encapsulate(stored))
    assert until_it_fails(data, "frame 1 ") == [2, 0, 3, 4]


@pytest.mark.parametrize("kind", WRITERS)
def test_random_damage_gives_frames_or_a_reason(kind, caplog):
    rng, data = np.random.default_rng(0), WRITERS[kind][0](SCENES)
    for _ in range(8):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(len(data) // 5, len(data), 20)] = rng.integers(0, 256, 20)
        try:
            for each in decode_frames(damaged.tobytes()):
                assert np.array_equal(each.pixels, decode(damaged.tobytes(), frame=each.frame).pixels)
        except UnreadableImage as error:
            assert "\n" not in str(error)
    assert not caplog.records


def test_a_chain_of_pages_that_loops_or_breaks_off():
    data = bytearray(pages(*SCENES[:3]))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        last_link, second = file.pages.next_page_offset, file.pages[1].offset
    struct.pack_into("<I", data, last_link, second)
    assert numbers(bytes(data), repeats=True) == [0, 1, 2]
    struct.pack_into("<I", data, last_link, len(data) + 100)
    assert until_it_fails(bytes(data), "frame 3 .*cut off") == [0, 1, 2]


def test_dicom_frames_without_a_window():
    def shown(*rows, **fields):
        data = dicom(*(np.int16([row]) for row in rows), **fields)
        return [read_image(data, frame=n)[0, :, 0].tolist() for n in range(len(rows))]

    # An empty slice stays dark, and a bright one is not clipped.
    assert shown([0, 4, 8], [0, 204, 1020], [0, 408, 2040]) == [[0, 1, 2], [0, 51, 255], [0, 51, 255]]
    # Nor does an empty slice overrule a window that suits the cover.
    assert shown([-9, -5], [0, 55], WindowCenter=128, WindowWidth=256) == [[0, 0], [0, 55]]


def test_fragments_are_searched_once(monkeypatch):
    searches, search = [], dicom_frames.parse_fragments
    monkeypatch.setattr(dicom_frames, "parse_fragments", lambda data: searches.append(1) or search(data))
    assert len(numbers(jpeg_ls(SCENES, has_bot=False))) == 5 and len(searches) == 1


def test_memory_stays_flat():
    big = cv2.resize(SCENES[0], (300, 200))
    data = pages(*((np.roll(big, n, 1), {"compression": "zstd"}) for n in range(60)))
    tracemalloc.start()
    try:
        count = sum(1 for _ in decode_frames(data))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 60 and peak < 15 * big.nbytes


def test_the_host_keeps_its_warnings_between_frames():
    for _ in decode_frames(pages(*SCENES[:2])):
        with pytest.raises(UserWarning):
            warnings.warn("the host's", stacklevel=1)


@pytest.mark.parametrize("module", [reading, metadata])
def test_the_examples_in_the_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
