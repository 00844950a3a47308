"""Videos through PyAV (the `video` extra): any frame by its number, as a player shows it."""

import bisect
import itertools
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from typing import Any, BinaryIO

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from ...errors import UnreadableImage
from ..colour_spaces import from_codes
from ..frames import Frames
from ..limits import MAX_ASPECT, check_pixels, cut_off
from ..metadata import Metadata, first_date, with_values
from ..picture import Picture, reduced_size
from ..signatures import VIDEO_DEMUXERS
from .containers import is_cut_off
from .matrices import to_rgb
from .packets import Source, timeline_of
from .scenes import GLANCE_SIDE, LOOK_EVERY, Sampler

_WORTH_A_SEEK = 8  # frames
_ONLY_DECODING_ORDER = ("avi", "h264", "hevc")
"""These demuxers do not know the order in which the frames of H.264 and HEVC are shown."""
_SKIPPING_CODECS = ("h264", "hevc", "mpeg2video", "mpeg1video")
"""Their decoders can pass over a frame that no other builds on, packet by packet."""
_BRIEF = 0.07
"""Seconds. Sampling passes over only such frames as show for less."""
_OFFSET = re.compile(r"([-+])([01]\d):?([0-5]\d)$")
_WIDE_GAMUTS = (9, 11, 12)
# By the signs of the display matrix's a, b, c and d: the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


@contextmanager
def open_frames(
    file: BinaryIO, kind: str, max_side: int | None, demuxer: str = "", fields: Metadata | None = None
) -> Iterator[Frames]:
    """For a video inside a file of another `kind`, give its `demuxer`, and `fields` in place of its own."""
    if is_cut_off(file):
        raise cut_off(kind)
    with closing(Source(file, demuxer or VIDEO_DEMUXERS[kind])) as source:
        if fields is None:
            fields = _date(source.container.metadata)
        video = _Video(source, max_side, fields)
        yield Frames(
            video.read,
            video.count,
            video.cover,
            may_fade_in=True,
            sampled=video.sampled,
            number_at=video.number_at,
        )


def _date(tags: dict[str, str]) -> Metadata:
    """The recording's date, by the local clock if the file tells that.

    Apple's is local. The usual one is in UTC, and is the epoch where no clock was set.
    """
    utc = first_date([tags.get("creation_time", "")])
    local = [tags.get("com.apple.quicktime.creationdate", "")]
    local += [text for name, text in tags.items() if name.lower() == "date" and _OFFSET.search(text[11:])]
    stated = (_OFFSET.fullmatch(text.strip()) for name, text in tags.items() if name.endswith("utc_offset"))
    if utc and "1971" < utc < "9999" and "T" in utc and (offset := next(filter(None, stated), None)):
        shift = timedelta(hours=int(offset[1] + offset[2]), minutes=int(offset[1] + offset[3]))
        local.append((datetime.fromisoformat(utc) + shift).isoformat())
    date = first_date([*local, utc])
    return with_values(date=date if date and date > "1971" else None)


class _Video:
    def __init__(self, source: Source, max_side: int | None, fields: Metadata) -> None:
        self._source, self._timeline, self._max_side = source, timeline_of(source), max_side
        self._metadata = fields | {"duration": round(self._timeline.seconds, 3)}
        self.count = self._timeline.count
        self.cover = self._timeline.cover()
        self._frames: Iterator[Any] = iter(())
        self._latest: Any = None
        self._wanted: int | None = None
        """The frame that is being sought; None while sampling."""
        self._damaged = False
        codec = source.stream.codec_context.name
        self._is_unordered = codec in ("h264", "hevc") and source.demuxer in _ONLY_DECODING_ORDER
        self._can_skip = codec in _SKIPPING_CODECS and not self._is_unordered
        self._scaler, self._orientation = VideoReformatter(), 0

    def _decode_from(self, number: int) -> Iterator[Any]:
        """Frames whose `pts` is their number, from the key frame before `number` on."""
        self._latest, keys = None, list[int]()
        frames = self._stamped_frames(number, keys)
        for frame in _counted(frames, keys) if self._is_unordered else frames:
            if 0 <= frame.pts < self.count:
                self._latest = frame
                yield frame

    def _stamped_frames(self, number: int, keys: list[int]) -> Iterator[Any]:
        """The stamp of each key frame is added to `keys`."""
        for packet in self._timeline.packets(number):
            if packet.is_keyframe:
                keys.append(packet.pts)
            if self._can_skip:
                needed = self._needs(packet.pts)
                self._source.stream.codec_context.skip_frame = "DEFAULT" if needed else "NONREF"
            yield from self._decode(packet)
        yield from self._decode(None)

    def _needs(self, number: int) -> bool:
        if self._wanted is not None:
            return number >= self._wanted
        return number >= 0 and self._timeline.time(number + 1) - self._timeline.time(number) > _BRIEF

    def _decode(self, packet: Any) -> list[Any]:
        try:
            frames = self._source.stream.codec_context.decode(packet)
        except av.FFmpegError:  # Players go on, too.
            frames, self._damaged = [], True
        return [frame for frame in frames if frame.pts is not None]

    def sampled(self) -> Iterator[int]:
        """Each is the latest frame decoded when it is given, so that reading it costs nothing more."""
        timeline, glancer = self._timeline, VideoReformatter()
        sampler, due, last = Sampler(timeline.seconds), 0.0, -1
        self._wanted = None
        first = [self._latest] if self._latest is not None and self._latest.pts == 0 else []
        if not first:
            self._frames = self._decode_from(0)
        for frame in itertools.chain(first, self._frames):
            start, end = timeline.time(frame.pts), timeline.time(frame.pts + 1)
            if frame.pts > last and end > due:
                due = max(start + LOOK_EVERY, end)
                if sampler.keeps(to_rgb(glancer, frame, (GLANCE_SIDE, GLANCE_SIDE), "POINT"), start, end):
                    yield frame.pts
            last = max(last, frame.pts)
        if self._damaged:
            raise UnreadableImage("some of its frames are damaged; copy it again")

    def number_at(self, seconds: float) -> int | None:
        begun = bisect.bisect_right(range(self.count + 1), seconds, key=self._timeline.time)
        return max(0, begun - 1) if begun <= self.count else None

    def _frame(self, number: int) -> Any:
        """If no frame has that number, as in a damaged stretch, the next one that there is."""
        at = None if self._latest is None else self._latest.pts
        if at == number:
            return self._latest
        self._wanted, key = number, self._timeline.key_before(number)
        if at is None or at > number or key > at + _WORTH_A_SEEK:
            self._frames = self._decode_from(number)
        found = self._next_from(number)
        if key and (found is None or found.pts != number):
            # After some key frames the picture is whole only some frames later.
            self._frames = self._decode_from(key - 1)
            found = self._next_from(number)
        if found is None and self._latest is None:
            raise UnreadableImage("its frames are damaged or cannot be decoded; copy it again")
        return self._latest if found is None else found

    def _next_from(self, number: int) -> Any:
        return next((frame for frame in self._frames if frame.pts >= number), None)

    def read(self, number: int) -> Picture:
        frame = self._frame(number)
        size = self._shown_size(frame)
        space = from_codes(frame.color_primaries, frame.color_trc)
        if space and not (space.is_hdr or frame.color_primaries in _WIDE_GAMUTS):
            space = None  # Players show the primaries of standard definition as sRGB's.
        pixels = to_rgb(self._scaler, frame, reduced_size(size, self._max_side), "AREA", deep=bool(space))
        self._orientation = self._orientation or _orientation(frame)
        time = round(self._timeline.time(number), 3)
        return Picture(np.array(pixels), size, self._metadata, space, self._orientation, time=time)

    def _shown_size(self, frame: Any) -> tuple[int, int]:
        """Stretched along its pixels' longer side."""
        wide = float(self._source.stream.sample_aspect_ratio or 1)
        if abs(wide - 1) <= 0.01 or not 1 / MAX_ASPECT <= wide <= MAX_ASPECT:
            return frame.width, frame.height
        size = round(frame.width * max(wide, 1)), round(frame.height / min(wide, 1))
        check_pixels(*size)
        return size


def _counted(frames: Iterator[Any], keys: list[int]) -> Iterator[Any]:
    """Number frames as they come, from each key frame on. Those that lead up to one are lost after a seek."""
    current, number = -1, 0
    for frame in frames:
        key = keys[bisect.bisect_right(keys, frame.pts) - 1]
        if frame.pts == key:
            current = number = key
        if key == current:
            frame.pts, number = number, number + 1
            yield frame


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    return _ORIENTATIONS.get(tuple(np.rint(turn / max(np.abs(turn).max(), 1)).astype(int).tolist()), 1)
