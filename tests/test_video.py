"""Reading videos: every frame by its number, as a player shows it; which are kept; and what is refused."""

import io
import struct
from fractions import Fraction

import av
import cv2
import dicom_files
import numpy as np
import pytest
from helpers import SHARED, needs_shared, scene
from pydicom import uid
from pydicom.encaps import encapsulate
from videos import add_sound, counting, encoded, header_first, number_in, shots, with_matrix

from lookalike import UnreadableImage, read_image
from lookalike.images import NotAPicture, could_be_image, decode, decode_frames, limits
from lookalike.images.colour_spaces import convert, from_codes
from lookalike.images.video import decoder as video
from lookalike.images.video import packets as video_packets
from lookalike.images.video.containers import is_cut_off, lacks_video

COUNTING = counting(60)
B_FRAMES = {"max_b_frames": 2}
KINDS = {
    "MP4": ("mp4", "libx264", {"sound": True}),
    "MP4 open groups": ("mp4", "libx264", {"coding": {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}}),
    "MP4 gradual refresh": ("mp4", "libx264", {"coding": {"x264-params": "intra-refresh=1"}}),
    "MP4 in fragments": ("mp4", "libx264", {"muxing": {"movflags": "frag_keyframe+empty_moov"}}),
    "MOV": ("mov", "libx265", {}),
    "MKV": ("matroska", "libx264", {}),
    "WEBM": ("webm", "libvpx-vp9", {}),
    "WEBM live": ("webm", "libvpx-vp9", {"muxing": {"live": "1"}}),
    "AVI": ("avi", "mpeg4", B_FRAMES),
    "AVI of H.264": ("avi", "libx264", {}),
    "AVI of JPEGs": ("avi", "mjpeg", {"pix_fmt": "yuvj420p"}),
    "WMV": ("asf", "wmv2", {}),
    "FLV": ("flv", "flv", {}),
    "MTS": ("mpegts", "libx264", {}),
    "MTS of a camcorder": ("mpegts", "libx264", {"muxing": {"mpegts_m2ts_mode": "1"}}),
    "MPEG": ("vob", "mpeg2video", B_FRAMES),
    "M2V": ("mpeg2video", "mpeg2video", B_FRAMES),
}


def made(kind):
    container, codec, options = KINDS[kind]
    return encoded(COUNTING, container, codec, **options)


@pytest.fixture(params=["listed", "clocked"])
def either_way(request, monkeypatch):
    """Small files are listed, and large ones go by the clock."""
    if request.param == "clocked":
        monkeypatch.setattr(video_packets, "LISTED_UP_TO", 0)


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_each_frame_comes_by_its_number_and_is_the_one_that_was_kept(kind, either_way, capfd):
    data = made(kind)
    kept = list(decode_frames(data))
    assert could_be_image("no extension", data[:4096])
    assert {3 * each.frame // 60 for each in kept} == {0, 1, 2}
    assert kept[0].metadata["format"] == kind.split()[0]
    assert kept[0].metadata["frames"] == pytest.approx(60, abs=2)
    assert kept[0].metadata["duration"] == pytest.approx(2.4, abs=0.1)
    for each in kept:
        assert (number_in(each.pixels), each.time) == (each.frame, pytest.approx(each.frame / 25, abs=0.05))
        assert np.array_equal(decode(data, frame=each.frame).pixels, each.pixels)
    for numbers in [1, 2, 11, 12, 13, 47, 59], [23], [35, 58]:
        assert [number_in(each.pixels) for each in decode_frames(data, only=numbers)] == numbers
    assert capfd.readouterr() == ("", "")


def test_open_groups_with_no_times_of_showing_still_give_the_frame_that_was_kept(either_way):
    data = encoded(COUNTING, "avi", coding={"x264-params": "open-gop=1:b-adapt=0:scenecut=0"})
    kept = list(decode_frames(data))
    assert {3 * number_in(each.pixels) // 60 for each in kept} == {0, 1, 2}
    for each in kept:
        assert abs(number_in(each.pixels) - each.frame) <= 4
        assert np.array_equal(decode(data, frame=each.frame).pixels, each.pixels)


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_the_cover_is_the_last_key_frame_in_the_first_tenth(container, either_way):
    cover = decode(encoded(counting(250), container))
    assert (cover.frame, number_in(cover.pixels)) == (24, 24)


def test_a_late_frame_is_reached_without_decoding_the_earlier_ones(either_way, monkeypatch):
    packets, decoding = [], video._Video._decode
    monkeypatch.setattr(video._Video, "_decode", lambda self, each: packets.append(1) or decoding(self, each))
    assert number_in(read_image(encoded(counting(250)), frame=230)) == 230
    assert len(packets) <= 12


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_times_follow_a_variable_rate_from_a_late_start(container):
    times = np.r_[np.arange(20) * 0.02, 5 + np.arange(20) * 0.5, 16 + np.arange(20) * 0.04]
    data = encoded(COUNTING, container, times=100 + times)
    for each in [*decode_frames(data), *decode_frames(data, only=[19, 20, 39, 59])]:
        assert (number_in(each.pixels), each.time) == (each.frame, pytest.approx(times[each.frame], abs=0.01))


def test_a_large_file_of_variable_rate_keeps_its_times(monkeypatch):
    monkeypatch.setattr(video_packets, "LISTED_UP_TO", 0)
    times = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.3], 60))
    data = encoded(COUNTING, times=times - times[0])
    kept = list(decode_frames(data))
    assert {3 * number_in(each.pixels) // 60 for each in kept} == {0, 1, 2}
    for each in kept:
        assert each.time == pytest.approx(times[number_in(each.pixels)] - times[0], abs=0.05)
        assert np.array_equal(decode(data, frame=each.frame).pixels, each.pixels)


def test_joined_recordings_run_on_though_their_clock_starts_again():
    data = encoded(COUNTING[:30], "mpegts") + encoded(COUNTING[30:], "mpegts")
    for each in decode_frames(data, only=[5, 29, 30, 59]):
        assert (number_in(each.pixels), each.time) == (each.frame, pytest.approx(each.frame / 25, abs=0.15))


def test_frames_that_an_edit_list_hides_are_not_counted(either_way):
    data = encoded(COUNTING, times=(np.arange(60) - 5) / 25)
    assert [number_in(each.pixels) for each in decode_frames(data, only=[0, 30])] == [5, 35]


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),  # a phone held upright
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), lambda pixels: pixels.transpose(1, 0, 2)),
    ],
)
def test_rotation(matrix, turn):
    data = encoded(shots([1], 3))
    turned = decode(with_matrix(data, *matrix), frame=2)
    assert np.array_equal(turned.pixels, turn(read_image(data, frame=2)))
    assert (turned.metadata["height"], turned.metadata["width"]) == turned.pixels.shape[:2]


def test_wide_pixels_are_stretched_before_the_turn():
    data = encoded(shots([1], 3), sample_aspect_ratio=Fraction(3, 2))
    assert difference(read_image(data), cv2.resize(read_image(encoded(shots([1], 3))), (144, 64))) < 6
    assert read_image(with_matrix(data, 0, 1, -1, 0), 72).shape == (72, 32, 3)


def flat(y, u, v, pixel_format="yuv444p", dtype=np.uint8):
    frame = av.VideoFrame(96, 64, pixel_format)
    for plane, value in zip(frame.planes, (y, u, v), strict=True):
        plane.update(np.full(plane.buffer_size // np.dtype(dtype).itemsize, value, dtype))
    return frame


@pytest.mark.parametrize(
    ("codes", "values"),
    [
        ({"colorspace": 1, "color_range": 1}, (63, 102, 240)),  # BT.709's red
        ({"colorspace": 6, "color_range": 1}, (81, 90, 240)),  # BT.601's
        ({"colorspace": 1, "color_range": 2}, (54, 99, 255)),
    ],
)
def test_colour_matrix_and_range(codes, values):
    data = encoded([flat(*values)], "matroska", "ffv1", pix_fmt="yuv444p", **codes)
    assert read_image(data)[9, 9].tolist() == pytest.approx([255, 0, 0], abs=2)


@pytest.mark.parametrize(("transfer", "signal"), [(16, 0.45), (18, 0.5)])
def test_hdr_is_shown_as_an_hdr_still_is(transfer, signal):
    frame = flat(round(64 + 876 * signal), 512, 512, "yuv444p10le", np.uint16)
    codes = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "color_range": 1}
    frame.color_primaries, frame.color_trc = 9, transfer
    shown = read_image(encoded([frame], "matroska", "ffv1", pix_fmt="yuv444p10le", **codes))
    still = convert(np.full((1, 1, 3), round(65535 * signal), np.uint16), from_codes(9, transfer))
    assert shown[9, 9].tolist() == pytest.approx(still[0, 0].tolist(), abs=2)
    assert abs(int(still[0, 0, 0]) - 255 * signal) > 6


@pytest.mark.parametrize(
    ("code", "values", "colour"),
    [
        (8, (71, 72, 240), (255, 0, 0)),  # YCgCo: ¼, −¼ and ½
        (10, (74, 97, 240), (255, 0, 0)),
        (12, (63, 102, 240), (255, 0, 0)),
        (13, (126, 128, 128), (128, 128, 128)),
    ],
)
def test_rare_matrices(code, values, colour):
    frames = [flat(*values) for _ in range(3)]
    data = encoded(frames, "matroska", "ffv1", pix_fmt="yuv444p", colorspace=code, color_range=1)
    assert [each.pixels[9, 9].tolist() for each in decode_frames(data)] == [pytest.approx(colour, abs=3)]


def test_ictcp_shows_as_the_same_light_does_in_rgb():
    def pq(light):
        power = (light / 10_000) ** (1305 / 8192)
        return ((107 / 128 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)

    light = np.array([90.0, 40, 15])
    cones = pq(np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) @ light / 4096)
    signals = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) @ cones / 4096
    frame = flat(*np.rint(signals * [876, 896, 896] + [64, 512, 512]), "yuv444p10le", np.uint16)
    frame.color_primaries, frame.color_trc = 9, 16
    codes = {"colorspace": 14, "color_primaries": 9, "color_trc": 16, "color_range": 1}
    shown = read_image(encoded([frame], "matroska", "ffv1", pix_fmt="yuv444p10le", **codes))
    still = convert(np.rint(65535 * pq(light)).astype(np.uint16)[None, None], from_codes(9, 16))
    assert shown[9, 9].tolist() == pytest.approx(still[0, 0].tolist(), abs=3)


@pytest.mark.parametrize("muxing", [{}, {"mpegts_m2ts_mode": "1"}])
@pytest.mark.parametrize("start", [1, 100, 188 * 7 + 50])
def test_a_capture_may_start_and_end_in_mid_packet(muxing, start):
    data = encoded(COUNTING, "mpegts", muxing=muxing)[start:-30]
    assert could_be_image("capture.ts", data[:4096])
    shown = [number_in(each.pixels) for each in decode_frames(data, only=[1, 15, 40])]
    lost = 12 if start > 188 else 0  # Up to the second key frame.
    assert shown == [1 + lost, 15 + lost, 40 + lost]
    assert not could_be_image("genes.ts", b"x" + b"G" * 4000 + b"\0")


@pytest.mark.parametrize("container", ["matroska", "flv"])
@pytest.mark.parametrize("start", [1, 100, 200_000])
def test_a_late_start_is_no_part_of_the_length(container, start, either_way):
    data = encoded(COUNTING, container, times=start + np.arange(60) / 25)
    found = decode(data, frame=59)
    assert (found.metadata["frames"], number_in(found.pixels)) == (60, 59)
    assert found.metadata["duration"] == pytest.approx(2.4, abs=0.1)


def test_only_the_date_is_taken_from_the_tags():
    tags = {"location": "+48.8577+002.2950/", "title": "Ann's party", "creation_time": "2021-03-04T05:06:07Z"}
    data = encoded(shots([1]), "mov", tags=tags)
    assert b"48.8577" in data
    fields = {"format": "MOV", "width": 96, "height": 64, "frames": 25, "duration": 1.0}
    assert decode(data).metadata == fields | {"date": "2021-03-04T05:06:07"}
    tags["com.apple.quicktime.creationdate"] = "2021-03-04T07:06:07+0200"
    data = encoded(shots([1]), "mov", tags=tags, muxing={"movflags": "use_metadata_tags"})
    assert decode(data).metadata == fields | {"date": "2021-03-04T07:06:07"}


@pytest.mark.parametrize(("container", "codec"), [("avi", "mpeg4"), ("matroska", "libx264")])
def test_tags_need_not_be_utf_8(container, codec):
    data = encoded(shots([1]), container, codec, tags={"title": "Cafe by the lake"})
    assert b"Cafe" in data
    assert decode(data.replace(b"Cafe", b"Caf\xe9")).metadata["frames"] == 25


def kept_times(frames, **options):
    return sorted(each.time for each in decode_frames(encoded(frames, **options)))


def test_a_still_shot_is_kept_once_and_each_cut_at_once():
    times = kept_times(shots([1], 500) + shots([2, 3, 4], 10) + shots([5], 100), gop_size=250)
    assert times == pytest.approx([0.1, 20.1, 20.5, 20.9, 21.3], abs=0.21)


def test_a_slow_pan_and_a_small_change_are_not_missed():
    wide = np.hstack([scene(seed) for seed in range(3)])
    pan = [np.ascontiguousarray(wide[:, step // 4 :][:, :96]) for step in range(300)]
    assert np.diff([*kept_times(pan, rate=10), 30]).max() <= 2.3
    marked = cv2.rectangle(scene(1).copy(), (40, 30), (50, 33), (255, 255, 255), -1)
    assert kept_times(shots([1], 60) + [marked] * 60, rate=10, gop_size=250) == pytest.approx([0, 6], abs=0.2)


def test_every_slide_of_a_slow_video_is_kept():
    assert kept_times(shots(range(20), 1), rate=1, gop_size=250) == list(range(20))


def test_the_bounds_on_kept_frames(monkeypatch):
    flicker = shots(range(20), 1) * 25
    assert 35 <= len(kept_times(flicker)) <= 9 + 2 * 20
    monkeypatch.setattr(limits, "MAX_KEPT_VIDEO_FRAMES", 20)
    times = kept_times(flicker)
    assert (len(times) <= 20, times[-1] > 17) == (True, True)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "M2V"])
def test_a_cut_off_video_is_refused(kind):
    data = made(kind)
    assert not is_cut_off(io.BytesIO(data))
    for share in 0.3, 0.6, 0.9:
        with pytest.raises(UnreadableImage, match=f"{kind.split()[0]} file is cut off"):
            decode(data[: int(share * len(data)) | 1])


def test_a_cut_off_video_is_refused_though_its_header_is_whole(tmp_path):
    data = header_first(COUNTING, tmp_path)
    assert number_in(read_image(data + b"a camera's own trailer", frame=59)) == 59
    for end in data.index(b"mdat") - 4, len(data) // 2, len(data) - 1:
        with pytest.raises(UnreadableImage, match="cut off"):
            decode(data[:end])


@pytest.mark.parametrize("kind", ["MKV", "MTS"])
def test_a_download_that_never_filled_its_file_is_cut_off(kind):
    data = made(kind)
    with pytest.raises(UnreadableImage, match="cut off"):
        decode(data[:-9000].ljust(len(data), b"\0"))


def test_the_frames_around_a_damaged_stretch_are_read(tmp_path):
    data, kept = bytearray(header_first(COUNTING, tmp_path)), []
    middle = len(data) // 2
    data[middle : middle + 1500] = bytes(1500)
    with pytest.raises(UnreadableImage, match="some of its frames are damaged"):
        kept.extend(each.frame for each in decode_frames(bytes(data)))
    assert (min(kept), max(kept) >= 40) == (0, True)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_VIDEO_FRAME_PIXELS", 96 * 64 - 1, "too large"),
        ("MAX_VIDEO_FRAMES", 59, "limit of 59 frames"),
        ("MAX_VIDEO_PIXELS", 96 * 64 * 50, "limit of 50 frames"),
        ("MAX_VIDEO_HOURS", 2 / 3600, "hours"),
    ],
)
def test_a_video_past_a_limit_is_not_decoded(limit, value, message, either_way, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(video._Video, "_decode", None)
    for kind in "MP4", "WEBM live", "MTS":
        with pytest.raises(UnreadableImage, match=message):
            decode(made(kind))


def test_the_limits_hold_for_what_a_header_claims():
    data = bytearray(encoded(shots([1], 1), "avi", "rawvideo", pix_fmt="bgr24"))
    struct.pack_into("<ii", data, data.index(b"strf") + 12, 15_000, 15_000)
    with pytest.raises(UnreadableImage, match="too large"):
        decode(bytes(data))
    with pytest.raises(UnreadableImage, match="24 hours"):
        decode(encoded(shots([1], 3), "matroska", times=[0, 50_000, 100_000]))


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(made("MP4"))
    script = b"ffconcat version 1.0\nfile other.mp4\n"
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.mp4\n#EXT-X-ENDLIST\n"
    for text in script, playlist:
        for data in text, b"\0\0\x01\xb3" + text:
            (tmp_path / "list.mp4").write_bytes(data)
            with pytest.raises(UnreadableImage):
                read_image("list.mp4")
    with pytest.raises(av.FFmpegError):  # even if a demuxer that follows lists were named
        video_packets.Source(io.BytesIO(script), "concat")


def music(container, codec="aac", art=False):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        if art:
            cover = output.add_stream("mjpeg", width=96, height=64, pix_fmt="yuvj420p")
            cover.disposition = av.stream.Disposition.attached_pic
        add_sound(output, 0.2, codec)
        if art:
            output.mux([*cover.encode(av.VideoFrame.from_ndarray(scene(1))), *cover.encode()])
    return file.getvalue()


@pytest.mark.parametrize(
    "arguments",
    [["ipod"], ["mp4", "aac", True], ["matroska"], ["asf", "wmav2"]],
    ids=str,
)
def test_music_is_no_video_which_is_plain_without_decoding(arguments):
    data = music(*arguments)
    assert lacks_video(io.BytesIO(data))
    with pytest.raises(NotAPicture):
        decode(data)


def test_music_in_a_container_that_does_not_say_so():
    with pytest.raises(NotAPicture):
        decode(music("flv"))


def in_dicom(stream, syntax, **fields):
    pixels = encapsulate([stream], fragments_per_frame=3, has_bot=False)
    return dicom_files.file(
        scene(0), syntax=syntax, encode=bytes, PixelData=pixels, NumberOfFrames=60, **fields
    )


@pytest.mark.parametrize(
    ("syntax", "container", "codec"),
    [
        (uid.MPEG2MPML, "mpeg2video", "mpeg2video"),
        (uid.MPEG4HP41, "mp4", "libx264"),
        (uid.MPEG4HP41F, "mpegts", "libx264"),
        (uid.MPEG4HP41, "h264", "libx264"),
        (uid.HEVCMP51, "mpegts", "libx265"),
    ],
)
def test_mpeg_in_dicom(syntax, container, codec):
    data = in_dicom(encoded(COUNTING, container, codec), syntax, Modality="ES", PatientName="Ann")
    kept = list(decode_frames(data))
    assert {3 * each.frame // 60 for each in kept} == {0, 1, 2}
    for each in [*kept, *decode_frames(data, only=[14, 43, 59])]:
        assert (number_in(each.pixels), each.time) == (each.frame, pytest.approx(each.frame / 25, abs=0.01))
    fields = {"format": "DICOM", "modality": "ES", "width": 96, "height": 64, "frames": 60, "duration": 2.4}
    assert kept[0].metadata == fields
    with pytest.raises(UnreadableImage, match="DICOM file is cut off"):
        decode(data[:-500])


@needs_shared
@pytest.mark.parametrize("name", ["sample_mpeg4.mp4", "xmp480qt.mov"])
def test_real_videos_against_decoding_from_the_start(name, either_way):
    path = SHARED / "data/series/video" / name
    with av.open(path) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for number in 0, 17, len(frames) - 1:
        assert difference(read_image(path, frame=number), frames[number]) < 0.1
