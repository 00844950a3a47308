"""What the walks of all containers share."""

from collections.abc import Iterable, Iterator

Part = tuple[str, object]
"""Plain words for its kind, and its value. Text is compared as text, in whichever standard it is written."""
Parts = Iterator[Part]
Span = tuple[int, int]

CAMERA = "camera data"
CAPTION = "a caption"
CLIP = "a clip"
DATE = "a date"
DEPTH = "extra bit depth"
DICOM = "DICOM data"
KEYWORDS = "keywords"
OTHER = "other metadata"
PLACE = "a GPS position"
PROFILE = "a colour profile"
RATING = "a rating"
SENSOR = "sensor data"
TRANSPARENCY = "transparency"
UNKNOWN = "unknown data"
HARMLESS = ""
"""A date that a file need not be kept for, but that stands in for another file's."""

_PADDING = b"\0\xff \t\r\n"
_SCREEN_RESOLUTIONS = (0, 72, 96)
"""What programs write, in dots an inch, when they know none."""


def unknown(name: object, body: bytes | memoryview) -> Parts:
    """A part that is named, but not by a name that we know. Even an empty one may say something."""
    body = bytes(body)
    yield CLIP if b"ftyp" in body else UNKNOWN, (name, body)


def leftover(data: bytes | memoryview) -> Parts:
    """Bytes that belong to no part, unless they are padding."""
    if rest := bytes(data).strip(_PADDING):
        yield from unknown(None, rest)


def gaps(data: bytes | memoryview, spans: Iterable[Span]) -> Parts:
    """The `leftover` between and after the spans."""
    at = 0
    for start, end in [*sorted(spans), (len(data), len(data))]:
        if start > at:
            yield from leftover(data[at:start])
        at = max(at, end)


def resolution(across: float, down: float, units_an_inch: float | None) -> Parts:
    """The size of a scan or of a micrograph's pixels. Without a unit it is their shape, or a scale of its own."""
    if units_an_inch is None:
        if across != down or across not in (1, 100, 300, *_SCREEN_RESOLUTIONS):
            yield "a resolution", (float(across), float(down))
        return
    # Whole dots a centimetre or a metre only come near whole dots an inch.
    slack = max(0.03, units_an_inch / 2 if units_an_inch == 2.54 and float(across).is_integer() else 0)
    dots = [each * units_an_inch for each in (across, down)]
    if not any(max(abs(each - usual) for each in dots) <= slack for usual in (1, *_SCREEN_RESOLUTIONS)):
        yield (
            "a resolution",
            tuple(round(each) if abs(each - round(each)) < 0.03 < each else each for each in dots),
        )


def profile(data: bytes | memoryview) -> Parts:
    if data and b"sRGB" not in bytes(data).replace(b"\0", b""):
        yield PROFILE, bytes(data)
