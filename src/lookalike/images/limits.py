"""How much is read, and how a refusal is worded."""

import re

from ..errors import UnreadableImage

WORKING_SIDE = 512
MAX_PIXELS = 500_000_000
MAX_FILE_BYTES = 4 * 2**30
MAX_STREAMED_BYTES = 64 * 2**30  # of a volume or video, which is never held whole
MAX_FRAMES = 2000
MAX_ASPECT = 32  # of a pixel; more is a mistake
MAX_ANIMATION_PIXELS = 2**32  # in all the frames that are decoded: a little over 2,000 of full HD
MAX_VIDEO_FRAME_PIXELS = 8192 * 8192
MAX_VIDEO_PIXELS = 2**42  # in all its frames: 19 hours of full HD at 30 a second
MAX_VIDEO_FRAMES = 4_000_000
MAX_VIDEO_HOURS = 24
MAX_KEPT_VIDEO_FRAMES = 10_000
NEEDS_VIDEO_EXTRA = (
    "video needs the video extra; install lookalike[video] (pip install '.[video]' in the clone)"
)
_OLDEST_PYAV = 17, 1
_SMALLEST_FRAME = 256 * 256  # a smaller one costs about as much


class NotAPicture(UnreadableImage):
    """A sound file of a kind that never holds a picture, such as a DICOM report or a DICOMDIR."""


def check_pixels(width: int, height: int) -> None:
    """Refuse a picture that is too large. Every decoder calls this with the size in the header."""
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def check_bytes(size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise UnreadableImage(f"too large: over the limit of {limit >> 30} GiB; save a smaller copy")


def check_video(pixels: int, frames: int, seconds: float) -> None:
    """Refuse a video that is too long. `pixels` are those of one frame."""
    if pixels > MAX_VIDEO_FRAME_PIXELS:
        raise UnreadableImage(
            f"too large: over the limit of {MAX_VIDEO_FRAME_PIXELS // 10**6} million pixels a frame; "
            "save a smaller copy"
        )
    if not pixels:  # FFmpeg forgets a size that it refuses.
        raise UnreadableImage(
            f"damaged, or too large: it has no frames within the limit of {MAX_VIDEO_FRAME_PIXELS // 10**6} "
            "million pixels; copy it again, or save a smaller copy"
        )
    most = min(MAX_VIDEO_FRAMES, MAX_VIDEO_PIXELS // max(pixels, 1))
    if frames > most or seconds > 3600 * MAX_VIDEO_HOURS:
        limit = f"{most:,} frames of its size" if frames > most else f"{MAX_VIDEO_HOURS} hours"
        raise UnreadableImage(f"too long: over the limit of {limit}; save it in parts")


def can_read_video() -> bool:
    try:
        import av
    except ImportError:
        return False
    return tuple(map(int, re.findall(r"\d+", av.__version__)[:2])) >= _OLDEST_PYAV


def check_video_extra() -> None:
    if not can_read_video():
        raise UnreadableImage(NEEDS_VIDEO_EXTRA)


def frames_in_reach(width: int, height: int) -> int:
    """How far an animation is read, as none of its frames can be skipped."""
    return max(1, MAX_ANIMATION_PIXELS // max(width * height, _SMALLEST_FRAME))


def too_many_pixels() -> UnreadableImage:
    return UnreadableImage(
        f"too large: over the limit of {MAX_PIXELS // 10**6} million pixels; save a smaller copy"
    )


def out_of_memory() -> UnreadableImage:
    return UnreadableImage("not enough memory to decode it; save a smaller copy")


def no_video() -> NotAPicture:
    return NotAPicture("the file holds no video; give a picture or a video")


def cut_off(kind: str) -> UnreadableImage:
    return UnreadableImage(f"the {kind} file is cut off before its picture ends; copy it again")
