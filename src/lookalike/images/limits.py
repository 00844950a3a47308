"""How much is read, and how a refusal is worded."""

from ..errors import UnreadableImage

WORKING_SIDE = 512
MAX_PIXELS = 500_000_000
MAX_FILE_BYTES = 4 * 2**30


def check_pixels(width: int, height: int) -> None:
    """Every decoder calls this with the size in the header, before it decodes anything."""
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableImage(f"too large: over the limit of {MAX_FILE_BYTES >> 30} GiB; save a smaller copy")


def too_many_pixels() -> UnreadableImage:
    return UnreadableImage(
        f"too large: over the limit of {MAX_PIXELS // 10**6} million pixels; save a smaller copy"
    )


def cut_off(kind: str) -> UnreadableImage:
    return UnreadableImage(f"the {kind} file is cut off before its picture ends; copy it again")
