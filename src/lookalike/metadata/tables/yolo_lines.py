"""The lines of a YOLO label file."""

from collections.abc import Mapping

from ..boxes import Box

_DECIMALS = 9
"""Enough to keep what the file says, without the noise of subtraction."""
_OVERHANG = 0.5


def parse_lines(data: bytes | None, classes: Mapping[int, str], pose: tuple[int, int] | None) -> list[Box]:
    """`pose` is the set's `kpt_shape`. A `ValueError` has the end of a sentence about the file."""
    if data is None:
        raise ValueError("which is too large")
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError("whose encoding is not UTF-8") from None
    boxes = []
    for number, line in enumerate(lines, 1):
        try:
            if words := line.split():
                boxes.append(_box(words, classes, pose))
        except ValueError as error:
            raise ValueError(f"whose line {number} {error}") from None
    return boxes


def _box(words: list[str], classes: Mapping[int, str], pose: tuple[int, int] | None) -> Box:
    try:
        code, *numbers = map(float, words)
    except ValueError:
        raise ValueError("is not numbers with spaces between") from None
    if not code.is_integer() or (name := classes.get(int(code))) is None:
        raise ValueError(f"has the class {code:g}, which is not among the `names`")
    points: list[float] = []
    if pose and len(numbers) > 4:
        if len(numbers) != 4 + pose[0] * pose[1]:
            raise ValueError("does not fit the `kpt_shape`")
        numbers, points = numbers[:4], numbers[4:]
        if pose[1] == 2:
            pairs = zip(points[::2], points[1::2], strict=True)
            points = [each for x, y in pairs for each in (x, y, 2 if min(x, y) >= 0 and (x or y) else 0)]
    elif len(numbers) % 2:  # A prediction ends in its confidence.
        numbers.pop()
    if len(numbers) < 4:
        raise ValueError("has too few numbers")
    if not all(-_OVERHANG <= each <= 1 + _OVERHANG for each in numbers) or not all(
        abs(each) <= 2 for each in points
    ):
        raise ValueError("has coordinates that are not fractions of the picture")
    if len(numbers) > 4:
        xs, ys = numbers[::2], numbers[1::2]
        width, height = (round(max(each) - min(each), _DECIMALS) for each in (xs, ys))
        return Box(name, min(xs), min(ys), width, height, polygons=[numbers])
    x, y, width, height = numbers
    if min(width, height) < 0:
        raise ValueError("has a negative size")
    return Box(
        name,
        round(x - width / 2, _DECIMALS),
        round(y - height / 2, _DECIMALS),
        width,
        height,
        keypoints=points or (),
    )
