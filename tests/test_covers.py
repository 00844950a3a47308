"""The frame that stands for a film that fades in, and for a mosaic; and indexes that had another."""

import io

import numpy as np
import pytest
from dicom_files import dataset, item, written
from helpers import SHARED, needs_shared, save_frames, scene
from pydicom import uid
from scans import AXIAL, body
from videos import write

import lookalike
from lookalike.catalogue import sole_writer
from lookalike.images import decode, decode_frames, frames
from lookalike.images.dicom import decoder

pytestmark = pytest.mark.usefixtures("inline_indexing")

PICTURE = np.kron(np.random.default_rng(0).integers(0, 256, (4, 6, 3)), np.ones((16, 16, 1))).astype(np.uint8)


def fading(ground=0, blank=6, length=40):
    shares = np.clip((np.arange(length) - blank) / 8, 0, 1)
    return [(ground + share * (PICTURE.astype(float) - ground)).astype(np.uint8) for share in shares]


def film(path, shown):
    return write(path, shown, gop_size=250) if path.suffix == ".mp4" else save_frames(path, shown)


@pytest.mark.parametrize("ending", ["mp4", "gif", "png"])
@pytest.mark.parametrize(("ground", "blank"), [(0, 1), (255, 6), (0, 28)])
def test_a_film_that_fades_in_is_shown_by_its_picture(tmp_path, ending, ground, blank):
    path = film(tmp_path / f"a.{ending}", fading(ground, blank))
    assert lookalike.read_image(path).std() > 0.6 * PICTURE.std()
    assert next(decode_frames(str(path))).frame == decode(path, 64).frame


def test_a_film_that_is_faint_throughout_keeps_its_first_frame(tmp_path):
    assert decode(save_frames(tmp_path / "a.gif", [scene(seed) // 8 for seed in [1, 1, 1] * 3])).frame == 0


def mosaic(slices, across, down, kind, **options):
    tiles = [*slices, *[0 * slices[0]] * (across * down - len(slices))]
    whole = np.block([tiles[row * across :][:across] for row in range(down)])
    place = {
        "ImageOrientationPatient": AXIAL,
        "ImagePositionPatient": [-500, -500, 10],
        "SpacingBetweenSlices": 3,
    }
    return dataset(whole, Modality="MR", ImageType=["ORIGINAL", "PRIMARY", "M", kind], **place, **options)


SLICES = [(each + 1024).astype(np.uint16) for each in body(1, depth=5, side=32)]


def siemens(**options):
    header = mosaic(SLICES, 3, 3, "MOSAIC", **options)
    header.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 5)
    return header


def uih(**options):
    header = mosaic(SLICES, 3, 2, "VFRAME", **options)
    block = header.private_block(0x0065, "Image Private Header", create=True)
    block.add_new(0x50, "DS", 5)
    block.add_new(0x51, "SQ", [item(ImagePositionPatient=[0, 0, 10 + 3 * number]) for number in range(5)])
    return header


@pytest.mark.parametrize("make", [siemens, uih])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_mosaic_is_its_slices(make, syntax):
    window = {"WindowCenter": 1000, "WindowWidth": 2000}
    data = written(make(syntax=syntax, **window))
    for number, pixels in enumerate(SLICES):
        found, alone = decode(data, frame=number), decode(written(dataset(pixels, **window)))
        assert np.array_equal(found.pixels, alone.pixels)
        assert (found.metadata["frames"], found.metadata["width"], found.slice.position) == (
            5,
            32,
            10 + 3 * number,
        )


def test_without_its_private_elements_a_mosaic_is_cut_by_its_matrix_or_left_whole():
    for matrix, side in ([32, 0, 0, 32], 32), ([0, 40, 40, 0], 96), (None, 96):
        assert (
            decode(written(mosaic(SLICES, 3, 3, "MOSAIC", AcquisitionMatrix=matrix))).metadata["width"]
            == side
        )


def test_the_next_run_gives_older_entries_their_new_covers(index, tmp_path, monkeypatch):
    folder = film(tmp_path / "files/a.gif", [0 * PICTURE, PICTURE, PICTURE[::-1].copy()] * 2).parent
    film(folder / "b.mp4", fading())
    (folder / "c.dcm").write_bytes(written(siemens()))
    with monkeypatch.context() as patch:
        patch.setattr(frames.Frames, "settle_cover", lambda _: None)
        patch.setattr(decoder, "mosaic_of", lambda _: None)
        index.add(folder, "cld")
    with sole_writer(index.folder) as catalogue, catalogue.database.writing():
        catalogue.database.query("UPDATE contents SET reader = 3")
    index.add()
    with lookalike.Index(tmp_path / "new") as new:
        new.add(folder, "cld")
        for query in (
            PICTURE,
            0 * PICTURE,
            decode(folder / "c.dcm", frame=4, window=lookalike.images.NEUTRAL).pixels,
        ):
            old_hits, new_hits = (
                [(hit.path, hit.distance) for hit in each.search(query)] for each in (index, new)
            )
            assert old_hits == new_hits
    for hit in index.list():
        assert lookalike.read_image(io.BytesIO(index.thumbnail(hit.id))).std() > 20


@needs_shared
def test_real_cases(index):
    cases = SHARED / "data/cases"
    index.add(cases / "black-cover", "classic")
    assert not index.audit(only="blank,dark")["blank"] + index.audit(only="blank,dark")["dark"]
    index.add(cases / "mosaic")
    best = index.search(cases / "mosaic-query/query.dcm")[0]
    assert (best.value("name"), best.metadata["frames"], best.metadata["width"]) == ("mosaic.dcm", 9, 48)
