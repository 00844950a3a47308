"""Users' text as file names that every system takes, and that differ on every system."""

import re
from collections import Counter
from collections.abc import Iterable

from ..catalogue.fields import folded

_UNSAFE = re.compile('[<>:"/\\\\|?*\x00-\x1f\x7f\ud800-\udfff]')
_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)
_MOST_BYTES = 200


def safe_name(text: str) -> str:
    """One part of a path: not hidden, not a way out of its folder, and not a device of Windows."""
    name = _UNSAFE.sub("_", text).encode()[:_MOST_BYTES].decode(errors="ignore")
    return _DEVICE.sub("_", name.strip(". ")) or "_"


class Names:
    """Hands out each safe name once, whatever its letter case: `a`, then `a-2`, `a-3` and so on."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._uses = Counter(reserved)

    def new(self, text: str) -> str:
        name = first = safe_name(text)
        while folded(name) in self._uses:
            self._uses[folded(first)] += 1
            name = f"{first}-{self._uses[folded(first)]}"
        self._uses[folded(name)] = 1
        return name

    def for_each(self, texts: Iterable[str]) -> dict[str, str]:
        """A name for each text. Those that are safe already have the first choice."""
        in_turn = sorted(set(texts), key=lambda text: (safe_name(text) != text, text))
        return {text: self.new(text) for text in in_turn}
