"""A Live Photo is a still with a short clip of the same name beside it."""

import os
from contextlib import suppress
from datetime import datetime, timedelta

from .metadata import Metadata

CLIP_EXTENSIONS = (".mov", ".mp4")
_LONGEST_CLIP = 6
"""Seconds. Most last three."""
_CLOCKS_APART = timedelta(days=1)
"""A clip's time may be in UTC, and its still's is local."""


def shot_name(path: str) -> str:
    """What a still shares with its clip and its RAW file: the path up to the extension, letter for letter."""
    return os.path.splitext(path)[0]


def is_clip_name(path: str) -> bool:
    return path.lower().endswith(CLIP_EXTENSIONS)


def is_clip_of(video: Metadata, still: Metadata) -> bool:
    """From the own fields of two files of one `shot_name`. Cameras use their names again, so dates must agree."""
    if "duration" in still or not float(video.get("duration", "inf")) <= _LONGEST_CLIP:
        return False
    with suppress(KeyError, ValueError):
        filmed, taken = (datetime.fromisoformat(str(each["date"])) for each in (video, still))
        return abs(filmed - taken) <= _CLOCKS_APART
    return True
