"""A video's packets, each stamped with its frame's number, from the key frame before any frame on."""

import io
import itertools
from array import array
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np

from ...errors import UnreadableImage
from ..limits import MAX_VIDEO_FRAME_PIXELS, check_video, no_video

LISTED_UP_TO = 2**27
"""Bytes. A larger file is not read through just to number its frames, if its container can seek."""
_SEEKABLE = ("mov", "matroska", "avi", "asf", "flv")
_USUAL_RATE = 25
_COVER_WITHIN = 10
"""The cover is the last key frame in the first tenth, as videos often begin with black."""
_PIXEL_LIMIT = {"max_pixels": str(MAX_VIDEO_FRAME_PIXELS + 2**22)}
"""For frames that are larger than their header says. FFmpeg counts their padding too."""
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Cameras write tags that are not UTF-8. From version 19, PyAV takes those unasked, and refuses the option."""


def _pixels_of(stream: Any) -> int:
    return stream.codec_context.width * stream.codec_context.height


class Source:
    """The main video stream of a file, which can be opened again to start afresh."""

    def __init__(self, file: BinaryIO, demuxer: str) -> None:
        self._file, self.demuxer = file, demuxer
        self.size = file.seek(0, io.SEEK_END)
        self._open()

    def _open(self) -> None:
        self._file.seek(0)
        # With the demuxer named and no protocol allowed, no content can make FFmpeg open anything else.
        options = {"protocol_whitelist": "none", **_PIXEL_LIMIT}
        self.container: Any = av.open(self._file, "r", self.demuxer, options, **_ANY_TAGS)
        art = av.stream.Disposition.attached_pic
        streams = [each for each in self.container.streams.video if not each.disposition & art]
        if not streams:
            has_sound = bool(self.container.streams.audio)
            self.close()
            raise no_video() if has_sound else UnreadableImage("its video stream is damaged; copy it again")
        if not (streams := [each for each in streams if each.codec_context]):
            self.close()
            raise UnreadableImage("its video codec cannot be read; convert it to H.264")
        self.stream: Any = max(streams, key=_pixels_of)
        self.stream.codec_context.options = dict(_PIXEL_LIMIT)
        self.stream.codec_context.thread_count = 1  # Every core has a file already.

    def reopen(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        self.container.close()

    def packets(self) -> Iterator[Any]:
        """From the next key frame on."""
        packets = (packet for packet in self.container.demux(self.stream) if packet.size)
        return itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)

    @property
    def rate(self) -> float:
        rates = [
            rate for rate in (self.stream.average_rate, self.stream.guessed_rate) if rate and rate < 1000
        ]
        return float(max(rates, default=_USUAL_RATE))

    @property
    def stated_seconds(self) -> float:
        """At least. A container may count its length from 0, though its first frame comes much later."""
        if self.stream.duration:
            return float(self.stream.duration * self.stream.time_base)
        length, start = self.container.duration or 0, max(0, self.container.start_time or 0)
        return (length - start if length > start else length) / av.time_base

    def delay(self, first: float) -> float:
        """Players count from the start of the earliest stream, which may be the sound."""
        start = self.container.start_time
        return 0 if start is None else max(0, first - start / av.time_base)


class Listed:
    """A timeline that lists every packet first, so it is exact at any frame rate and needs no seeking."""

    def __init__(self, source: Source) -> None:
        self._source, self._pixels = source, _pixels_of(source.stream)
        rows = array("d")
        for packet in source.packets():
            stamp = _stamp_of(packet)
            rows.extend((np.nan if stamp is None else stamp, packet.is_keyframe, not packet.is_discard))
            if len(rows) % 4096 == 0:
                check_video(self._pixels, len(rows) // 3, 0)
        stamps, is_key, is_shown = np.reshape(rows, (-1, 3)).T
        if not is_shown.any():
            raise EOFError
        shown = np.flatnonzero(is_shown)
        times = self._mended(stamps[shown] * float(source.stream.time_base))
        self._numbers = np.full(len(stamps), -1)
        """By packet. An edit list hides some, which later frames still build on."""
        self._numbers[shown[np.argsort(times, kind="stable")]] = np.arange(len(shown))
        starts = np.sort(times) - times.min() + source.delay(times.min())
        self._times = array("d", np.r_[starts, starts[-1] + 1 / source.rate].tobytes())  # quicker to index
        self._keys = np.flatnonzero(is_key)
        self._key_numbers = np.maximum.accumulate(self._numbers[self._keys])
        self.count, self.seconds = len(shown), self._times[-1]
        self._packets: Iterator[Any] = iter(())
        self._place = len(stamps)

    def _mended(self, times: np.ndarray) -> np.ndarray:
        """Packets with steady timestamps. A bare stream has none, and a broadcast's or a joined recording's jump."""
        step = 1 / self._source.rate
        if np.isnan(times).any():
            return np.arange(len(times)) * step
        if self._source.demuxer in _SEEKABLE:
            return times
        gaps = np.diff(times, prepend=times[0])
        # Frames are stored up to 16 places out of order.
        jumps = np.where((gaps < -17 * step) | (gaps > 10 + 17 * step), gaps - step, 0)
        return times - np.cumsum(jumps)

    def time(self, number: int) -> float:
        return self._times[number]

    def _key(self, number: int) -> int:
        return max(0, int(np.searchsorted(self._key_numbers, number, "right")) - 1)

    def key_before(self, number: int) -> int:
        return max(0, int(self._key_numbers[self._key(number)]))

    def cover(self) -> int:
        return self.key_before(self.count // _COVER_WITHIN)

    def packets(self, number: int) -> Iterator[Any]:
        start = self._keys[self._key(number)]
        if start < self._place:
            self._source.reopen()
            self._packets, self._place = self._source.packets(), 0
        self._source.stream.codec_context.flush_buffers()
        for packet in self._packets:
            self._place += 1
            if self._place > start:
                packet.pts = int(self._numbers[self._place - 1])
                yield packet


class Clocked:
    """A timeline that numbers frames by their time, and seeks. It is exact where the frame rate is constant."""

    def __init__(self, source: Source) -> None:
        self._source, self._rate = source, source.rate
        first = next(map(_stamp_of, source.packets()), None)
        self._start = max(source.stream.start_time or 0, first or 0)
        self._ticks = 1 / float(self._rate * source.stream.time_base)
        self._delay = source.delay(float(self._start * source.stream.time_base))
        self.count = max(1, round(source.stated_seconds * self._rate))
        if not source.stream.duration and (source.container.start_time or 0) > av.time_base / 2:
            self.count = self._counted(round(source.container.duration / av.time_base * self._rate))
        self.seconds = self.time(self.count)

    def _counted(self, at_most: int) -> int:
        """Writers differ on whether a late start counts in the length, so the last packets must tell."""
        return 1 + max((self._number(_stamp_of(packet)) for packet in self._seek(at_most)), default=0)

    def time(self, number: int) -> float:
        return self._delay + number / self._rate

    def _number(self, stamp: int | None) -> int:
        return -1 if stamp is None else round((stamp - self._start) / self._ticks)

    def _stamp(self, number: int) -> int:
        return self._start + round(number * self._ticks)

    def key_before(self, number: int) -> int:
        """About: the container's index may hold the times of decoding, and may not be loaded yet."""
        entries = self._source.stream.index_entries
        place = entries.search_timestamp(self._stamp(number))
        return max(0, self._number(entries[place].timestamp)) if place >= 0 else 0

    def cover(self) -> int:
        return next((max(0, key.pts) for key in self.packets(self.count // _COVER_WITHIN)), 0)

    def _seek(self, number: int) -> Iterator[Any]:
        source, margin = self._source, 0
        while margin < number:
            source.container.seek(self._stamp(number - margin), stream=source.stream)
            packets = source.packets()
            if (key := next(packets, None)) is not None and 0 <= self._number(_stamp_of(key)) <= number:
                return itertools.chain([key], packets)
            margin = 4 * margin + 8  # Some containers land after the time that was asked for.
        source.reopen()
        return source.packets()

    def packets(self, number: int) -> Iterator[Any]:
        taken = bytearray(self.count)
        for packet in self._seek(number):
            own = self._number(_stamp_of(packet))
            packet.pts = own if 0 <= own < self.count and not taken[own] else -1
            if packet.pts >= 0:
                taken[own] = True
            yield packet


def _stamp_of(packet: Any) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def timeline_of(source: Source) -> Listed | Clocked:
    """The video's timeline. It raises if the video is past a limit, by its header or by its packets."""
    pixels = _pixels_of(source.stream)
    seconds = source.stated_seconds if source.demuxer in _SEEKABLE else 0
    check_video(pixels, source.stream.frames if seconds else 0, seconds)
    timeline = Clocked(source) if seconds and source.size > LISTED_UP_TO else Listed(source)
    check_video(pixels, timeline.count, timeline.seconds)
    return timeline
