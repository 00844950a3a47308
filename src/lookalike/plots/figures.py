"""What the plots have in common."""

import os
from pathlib import Path

from ..errors import UsageError

_FORMATS = (".png", ".svg", ".pdf")


def check_format(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise UsageError(f"Cannot tell the format of {path}; end its name in {', '.join(_FORMATS)}.")
