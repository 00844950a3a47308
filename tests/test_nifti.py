import gzip
import itertools
import tracemalloc

import nibabel
import numpy as np
import pytest
from helpers import SHARED, needs_shared
from scans import body, ct, volume, write_volume

from lookalike import UnreadableImage, read_image
from lookalike.images import decode, decode_frames

SLICES = body(1)
WINDOW = (40, 400)


def shown(values):
    return np.rint(np.clip((values + 160.0) / 400, 0, 1) * 255)


def grey(source, frame=None, window=WINDOW):
    return read_image(source, frame=frame, window=window)[..., 0].astype(int)


@needs_shared
def test_each_slice_of_a_real_volume_equals_its_frame_of_the_dicom():
    nifti, dicom = (
        SHARED / "data/series/nifti/field-map.nii",
        SHARED / "data/series/enhanced-mr/field-map.dcm",
    )
    for frame in range(32):
        assert np.abs(grey(nifti, frame, "neutral") - grey(dicom, frame, "neutral")).max() <= 1
        assert decode(nifti, frame=frame).slice.position == decode(dicom, frame=frame).slice.position


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_both_versions_are_read_packed_or_not(kind, pack):
    data = pack(volume(SLICES, kind).to_bytes())
    assert np.abs(grey(data, 4) - shown(SLICES[4])).max() <= 1
    assert decode(data).metadata == {
        "width": 64, "height": 64, "format": "NIFTI", "plane": "axial", "slice_thickness": 2, "frames": 6
    }  # fmt: skip


@pytest.mark.parametrize(("field", "value"), [("pixdim", [1, -1, 1, -2, 0, 0, 0, 0]), ("sform_code", 77)])
def test_a_header_is_mended_as_nibabel_mends_it(field, value, capfd):
    image = volume(SLICES)
    image.set_qform(image.affine, 1)
    image.set_sform(None, 0)
    data = image.to_bytes()
    header = nibabel.Nifti1Header(data[:348])
    header[field] = np.multiply(value, [-1, *[1] * 7] if field == "pixdim" and header["pixdim"][0] < 0 else 1)
    faulty = header.binaryblock + data[348:]
    assert np.array_equal(grey(faulty, 4), grey(data, 4))
    assert decode(faulty).metadata == decode(data).metadata
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_order_and_direction_of_the_stored_axes_make_no_difference(order):
    for signs in itertools.product([1, -1], repeat=3):
        data = volume(SLICES).as_reoriented(np.c_[order, signs]).to_bytes()
        assert np.abs(grey(data, 1 if signs[2] > 0 else 4) - shown(SLICES[1])).max() <= 1


@pytest.mark.parametrize(("thick", "plane"), [(0, "sagittal"), (1, "coronal"), (2, "axial")])
def test_the_patients_right_front_and_top_are_at_the_top_left(thick, plane):
    voxels, sizes = np.zeros((4, 4, 4), np.int16), np.ones(4)
    voxels[-1, -1, -1], sizes[thick] = 100, 3
    decoded = decode(nibabel.Nifti1Image(voxels, np.diag(sizes)).to_bytes(), frame=3)
    assert (decoded.metadata["plane"], np.argwhere(decoded.pixels[..., 0]).tolist()) == (plane, [[0, 0]])


def test_a_ct_is_searched_as_its_dicom_is():
    assert np.array_equal(grey(volume(SLICES).to_bytes(), 2, "neutral"), grey(ct(SLICES[2]), 0, "neutral"))
    phase = np.random.default_rng(0).integers(-4096, 4096, (2, 64, 64)).astype(np.int16)
    assert np.array_equal(grey(volume(phase).to_bytes(), 0, "lung"), grey(volume(phase).to_bytes(), 0, None))


def test_scaled_big_endian_float_complex_and_colour_voxels():
    header = nibabel.Nifti1Header(endianness=">")
    header.set_data_dtype(np.uint16)
    scaled = nibabel.Nifti1Image(volume(SLICES).get_fdata(), volume(SLICES).affine, header)
    holed = SLICES.astype(np.float32)
    holed[:, 0, 0] = np.nan
    for image in scaled, volume(holed):
        assert np.abs(grey(image.to_bytes(), 2) - shown(SLICES[2])).max() <= 1
    assert (
        np.abs(grey(volume((SLICES * 1j).astype(np.complex64)).to_bytes(), 2) - shown(abs(SLICES[2]))).max()
        <= 1
    )
    colour = np.zeros((2, 4, 4), [(name, "u1") for name in "RGB"])
    colour["G"] = 200
    assert read_image(volume(colour).to_bytes())[0, 0].tolist() == [0, 200, 0]


def test_oblong_voxels_are_stretched():
    image = nibabel.Nifti1Image(np.ones((10, 10, 3), np.uint8), np.diag([1, 2, 5, 1]))
    assert read_image(image.to_bytes()).shape == (20, 10, 3)


@pytest.mark.parametrize("name", ["long.nii", "long.nii.gz"])
def test_a_4d_file_is_searched_by_a_few_volumes_and_never_held_whole(tmp_path, name):
    voxels = np.repeat(body(1, 4, 128).T[..., None], 160, axis=3) + np.arange(160, dtype=np.int16)
    voxels[0, 0] = np.arange(160) * 6 - 700
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(tmp_path / name)
    tracemalloc.start()
    numbers = sorted(each.frame for each in decode_frames(tmp_path / name, repeats=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert numbers == [
        4 * number + place for number in (0, 23, 45, 68, 91, 114, 136, 159) for place in range(4)
    ]
    assert peak < voxels.nbytes / 4
    assert decode(tmp_path / name, frame=639).metadata["volumes"] == 160


def test_damaged_volumes_are_skipped_by_name_and_archives_are_passed_over(index, tmp_path):
    whole = write_volume(tmp_path / "scans/whole.nii.gz", SLICES)
    plain, huge = volume(SLICES).to_bytes(), volume(SLICES).header
    huge.set_data_shape((4000, 4000, 4000))
    files = {
        "cut.nii": plain[:-10],
        "cut.nii.gz": whole.read_bytes()[:-200],
        "short.nii.gz": gzip.compress(plain[:-10]),
        "huge.nii": huge.binaryblock + bytes(100),
        "pair.hdr": nibabel.Nifti1Pair(SLICES, np.eye(4)).header.binaryblock,
        "notes.txt.gz": gzip.compress(b"words" * 100),
        "surface.nii": nibabel.Nifti1Image(np.ones((500, 1, 1), np.uint8), np.eye(4)).to_bytes(),
    }
    for name, data in files.items():
        (tmp_path / "scans" / name).write_bytes(data)
    report = index.add(tmp_path / "scans", "cld")
    reasons = {skip.path.rpartition("/")[2]: skip.reason for skip in report.skipped}
    assert report.added == 1 and set(reasons) == set(files) - {"notes.txt.gz", "surface.nii"}
    assert all("cut off" in reasons[name] for name in ("cut.nii", "cut.nii.gz", "short.nii.gz"))
    assert "limit of 16 GiB" in reasons["huge.nii"] and ".img" in reasons["pair.hdr"]
    with pytest.raises(UnreadableImage, match=r"cut\.nii.*cut off"):
        index.search(tmp_path / "scans/cut.nii")


def test_a_volume_packed_in_several_parts_is_whole():
    plain = volume(SLICES).to_bytes()
    assert np.array_equal(grey(gzip.compress(plain[:5000]) + gzip.compress(plain[5000:]), 5), grey(plain, 5))


def test_no_text_of_the_header_is_kept():
    image = volume(SLICES)
    image.header["descrip"] = image.header["aux_file"] = image.header["db_name"] = b"PATIENT"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"PATIENT" * 99))
    assert "PATIENT" not in str(decode(image.to_bytes()).metadata)
    assert np.abs(grey(image.to_bytes(), 0) - shown(SLICES[0])).max() <= 1
