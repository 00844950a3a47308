"""A file to pixels and metadata."""

from .limits import (
    MAX_FILE_BYTES,
    MAX_FRAMES,
    MAX_PIXELS,
    MAX_STREAMED_BYTES,
    NEEDS_VIDEO_EXTRA,
    WORKING_SIDE,
    NotAPicture,
    can_read_video,
)
from .metadata import hash_identifier
from .picture import Decoded, shrink
from .reading import (
    Content,
    Source,
    decode,
    decode_at,
    decode_frames,
    detached,
    extension_of,
    file_bytes,
    read_image,
)
from .signatures import (
    DEVELOPED_EXTENSIONS,
    HEAD_BYTES,
    could_be_image,
    is_raw_name,
    is_streamed,
    is_video,
    is_video_name,
)
from .slices import Slice, is_flat, series_number
from .windows import NEUTRAL, GivenWindow, Window, parse_window

__all__ = [
    "DEVELOPED_EXTENSIONS",
    "HEAD_BYTES",
    "MAX_FILE_BYTES",
    "MAX_FRAMES",
    "MAX_PIXELS",
    "MAX_STREAMED_BYTES",
    "NEEDS_VIDEO_EXTRA",
    "NEUTRAL",
    "WORKING_SIDE",
    "Content",
    "Decoded",
    "GivenWindow",
    "NotAPicture",
    "Slice",
    "Source",
    "Window",
    "can_read_video",
    "could_be_image",
    "decode",
    "decode_at",
    "decode_frames",
    "detached",
    "extension_of",
    "file_bytes",
    "hash_identifier",
    "is_flat",
    "is_raw_name",
    "is_streamed",
    "is_video",
    "is_video_name",
    "parse_window",
    "read_image",
    "series_number",
    "shrink",
]
