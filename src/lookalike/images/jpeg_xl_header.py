"""The start of a JPEG XL codestream (ISO/IEC 18181-1), of which imagecodecs tells nothing."""

from typing import NamedTuple

from .colour_spaces import ColourSpace, chromaticities_of, from_codes, from_values, transfer_of

HEADER_BYTES = 2**16

_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
_ALPHA, _SPOT_COLOUR, _COLOUR_FILTER_ARRAY = 0, 2, 5
_GREY, _XYB = 1, 2
_CUSTOM = 2
_WHITES = {10: (1 / 3, 1 / 3), 11: (0.314, 0.351)}


class Header(NamedTuple):
    size: tuple[int, int]
    orientation: int = 1
    bits: int = 8
    extra_channels: int = 0
    has_alpha: bool = False
    premultiplied: bool = False
    colour: ColourSpace | None = None
    """That of the decoder's output."""


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def read(self, count: int = 1) -> int:
        start, self._at = self._at, self._at + count
        if self._at > 8 * len(self._data):
            raise EOFError
        return (
            int.from_bytes(self._data[start // 8 : self._at // 8 + 1], "little") >> start % 8
            & (1 << count) - 1
        )

    def number(self, *forms: tuple[int, int]) -> int:
        """Two bits choose one of four forms, each an offset and a count of further bits."""
        offset, count = forms[self.read(2)]
        return offset + self.read(count)

    def enum(self) -> int:
        return self.number((0, 0), (1, 0), (2, 4), (18, 6))


def read_header(codestream: bytes) -> Header:
    bits = _Bits(codestream[2:])
    size = _size(bits)
    if bits.read():  # all else is the default
        return Header(size)
    orientation = 1
    if bits.read():
        orientation += bits.read(3)
        for skip in _size, _skip_preview, _skip_animation:
            if bits.read():
                skip(bits)
    depth = _depth(bits)
    bits.read()  # whether 16-bit buffers suffice
    count = bits.number((0, 0), (1, 0), (2, 4), (1, 12))
    channels = [_extra_channel(bits) for _ in range(count)]
    alphas = [premultiplied for kind, premultiplied in channels if kind == _ALPHA]
    colour = _colour(bits, is_xyb=bool(bits.read()))
    return Header(size, orientation, depth, count, bool(alphas), any(alphas[:1]), colour)


def _size(bits: _Bits) -> tuple[int, int]:
    small = bits.read()

    def side() -> int:
        return 8 * (bits.read(5) + 1) if small else bits.number((1, 9), (1, 13), (1, 18), (1, 30))

    height = side()
    if ratio := bits.read(3):
        across, down = _RATIOS[ratio - 1]
        return height * across // down, height
    return side(), height


def _skip_preview(bits: _Bits) -> None:
    forms = [(16, 0), (32, 0), (1, 5), (33, 9)] if bits.read() else [(1, 6), (65, 8), (321, 10), (1345, 12)]
    bits.number(*forms)
    if not bits.read(3):
        bits.number(*forms)


def _skip_animation(bits: _Bits) -> None:
    bits.number((100, 0), (1000, 0), (1, 10), (1, 30))
    bits.number((1, 0), (1001, 0), (1, 8), (1, 10))
    bits.number((0, 0), (0, 3), (0, 16), (0, 32))
    bits.read()


def _depth(bits: _Bits) -> int:
    if not bits.read():
        return bits.number((8, 0), (10, 0), (12, 0), (1, 6))
    depth = bits.number((32, 0), (16, 0), (24, 0), (1, 6))
    bits.read(4)  # of which the exponent's
    return depth


def _extra_channel(bits: _Bits) -> tuple[int, bool]:
    """Its kind, and whether the colours are multiplied by it."""
    if bits.read():
        return _ALPHA, False
    kind = bits.enum()
    _depth(bits)
    bits.number((0, 0), (3, 0), (4, 0), (1, 3))  # its reduction
    bits.read(8 * bits.number((0, 0), (0, 4), (16, 5), (48, 10)))  # its name
    if kind == _SPOT_COLOUR:
        bits.read(64)
    elif kind == _COLOUR_FILTER_ARRAY:
        bits.number((1, 0), (0, 2), (3, 4), (19, 8))
    return kind, kind == _ALPHA and bool(bits.read())


def _colour(bits: _Bits, is_xyb: bool) -> ColourSpace | None:
    if bits.read():
        return None
    has_profile, model = bits.read(), bits.enum()
    if has_profile or model == _XYB:
        # libjxl cannot convert lossy pictures to a profile, and gives linear sRGB.
        return from_codes(1, 8) if is_xyb else None
    code = bits.enum()
    white = _coordinates(bits, 2) if code == _CUSTOM else _WHITES.get(code, chromaticities_of(1)[:2])
    code = 1 if model == _GREY else bits.enum()
    primaries = _coordinates(bits, 6) if code == _CUSTOM else chromaticities_of(code)[2:]
    transfer = 1e7 / max(1, bits.read(24)) if bits.read() else transfer_of(bits.enum())
    return from_values((*white, *primaries), transfer)


def _coordinates(bits: _Bits, count: int) -> tuple[float, ...]:
    packed = (bits.number((0, 19), (2**19, 19), (2**20, 20), (2**21, 21)) for _ in range(count))
    return tuple((-(value + 1) if value % 2 else value) / 2e6 for value in packed)
