"""How much is read, and how a refusal is worded."""

from ..errors import UnreadableImage

WORKING_SIDE = 512
MAX_PIXELS = 500_000_000
MAX_FILE_BYTES = 4 * 2**30
MAX_STREAMED_BYTES = 64 * 2**30  # of a volume or video, which is never held whole
MAX_FRAMES = 2000
MAX_ASPECT = 32  # of a pixel; more is a mistake
MAX_ANIMATION_PIXELS = 2**32  # in all the frames that are decoded: a little over 2,000 of full HD
_SMALLEST_FRAME = 256 * 256  # a smaller one costs about as much


class NotAPicture(UnreadableImage):
    """A sound file of a kind that never holds a picture, such as a DICOM report or a DICOMDIR."""


def check_pixels(width: int, height: int) -> None:
    """Every decoder calls this with the size in the header, before it decodes anything."""
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def check_bytes(size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise UnreadableImage(f"too large: over the limit of {limit >> 30} GiB; save a smaller copy")


def frames_in_reach(width: int, height: int) -> int:
    """How far an animation is read, as none of its frames can be skipped."""
    return max(1, MAX_ANIMATION_PIXELS // max(width * height, _SMALLEST_FRAME))


def too_many_pixels() -> UnreadableImage:
    return UnreadableImage(
        f"too large: over the limit of {MAX_PIXELS // 10**6} million pixels; save a smaller copy"
    )


def out_of_memory() -> UnreadableImage:
    return UnreadableImage("not enough memory to decode it; save a smaller copy")


def cut_off(kind: str) -> UnreadableImage:
    return UnreadableImage(f"the {kind} file is cut off before its picture ends; copy it again")
