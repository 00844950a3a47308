"""What was done to one picture to get another."""

from typing import NamedTuple

_SAME_SIZE = 0.002


class Edit(NamedTuple):
    """From a first picture to a second. Each integer is 1 if it holds for the second, −1 for the first, or 0."""

    zoom: float = 1.0
    lift: float = 0.0
    """How many grey levels brighter the second is."""
    cropped: int = 0
    framed: int = 0
    filled: int = 0
    """Has corners that were filled in when it was tilted."""
    trimmed: int = 0
    stamped: int = 0
    greyed: int = 0
    clipped: int = 0
    blurred: int = 0
    finer: int = 0
    """Holds fine detail that the other lacks, whatever their sizes."""
    source: int = 0
    """Its pixels show that the other was saved from it."""
    lossless: int = 0
    """Is stored without loss, at the size of the other, which is not."""
    mirrored: bool = False
    turned: bool = False
    tilted: bool = False
    toned: bool = False
    doubtful: bool = False
    """They differ, in places, by nearly more than saving explains."""
    sampled: bool = False
    """They are videos, of which only some frames were compared."""
    start: float = 0.0
    """After how many seconds of the longer video the shorter begins."""
    noise: float = 0.0
    new_detail: float = 1.0
    """How much the larger shows that the smaller cannot; see `provenance.new_detail`."""

    def reversed(self) -> "Edit":
        signed = self._fields[1 : self._fields.index("mirrored")]
        return self._replace(zoom=1 / self.zoom, **{name: -getattr(self, name) for name in signed})

    @property
    def larger(self) -> int:
        return 0 if abs(self.zoom - 1) < _SAME_SIZE else 1 if self.zoom > 1 else -1

    @property
    def slightly_resized(self) -> bool:
        """Which leaves few frequencies by which to tell an enlargement."""
        return self.zoom**self.larger < 1.4

    @property
    def changes(self) -> list[str]:
        """The edits that make the second a version of its own."""
        done = {
            "cropped": self.cropped > 0,
            "trimmed": self.trimmed > 0,
            "mirrored": self.mirrored,
            "turned": self.turned,
            "tilted": self.tilted,
            "brightened": self.lift > 3,
            "darkened": self.lift < -3,
            "toned": self.toned and abs(self.lift) <= 3 and not self.greyed,
            "framed": self.framed > 0,
            "extended": self.cropped < 0 or self.trimmed < 0,
            "stamped": self.stamped > 0,
            "black-and-white": self.greyed > 0,
            "coloured": self.greyed < 0,
            "unframed": self.framed < 0,
            "unstamped": self.stamped < 0,
            "blurred": self.blurred > 0 and not self.larger,
            "sharpened": self.blurred < 0 and not self.larger,
        }
        return [name for name, holds in done.items() if holds]

    @property
    def kind(self) -> str:
        return ", ".join(["resized", *self.changes] if self.larger else self.changes) or "re-saved"
