"""The track of a HEIF sequence, through OpenCV's FFmpeg: pillow-heif reads only still images."""

import io
from typing import Any

import cv2
import numpy as np

from .boxes import boxes, find
from .limits import check_pixels


def has_track(data: bytes) -> bool:
    return bool(find(data, b"moov", b"trak"))


class Track:
    """A sequence's frames, which must be read in order."""

    def __init__(self, data: bytes) -> None:
        stream: Any = io.BytesIO(data)  # OpenCV takes it, though its types do not say so
        for box in boxes(data):
            if box.kind == b"meta":  # or FFmpeg would offer a still image first
                stream.seek(box.start + 4)
                stream.write(b"free")
        stream.seek(0)
        # The header's size is a pair of 16.16 numbers.
        header = find(data, b"moov", b"trak", b"tkhd")
        check_pixels(int.from_bytes(header[-8:-6]), int.from_bytes(header[-4:-2]))
        self._video = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        self._stream, self._next = stream, 0  # the stream must outlive the capture
        self.count = max(0, int(self._video.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.size = (
            int(self._video.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(self._video.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )

    def read(self, number: int) -> np.ndarray:
        check_pixels(*self.size)
        while self._next <= number:
            if not self._video.grab():
                raise EOFError
            self._next += 1
        return cv2.cvtColor(self._video.retrieve()[1], cv2.COLOR_BGR2RGB)

    def close(self) -> None:
        self._video.release()
