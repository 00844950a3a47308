"""The collection as a map."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import Field

from lookalike import Progress

from .grouping import GroupOptions
from .job_options import RUNNING, job_for
from .options import Text
from .replies import Json
from .service import Served

router = APIRouter(tags=["groups"], responses=RUNNING)

_COLOURS = 10
_DATE = re.compile(r"\d{4}-\d\d\b").match


class MapOptions(GroupOptions):
    field: Text | None = Field(None, description="Sort the pictures into a few kinds by this field.")


@dataclass
class Mapped:
    keys: list[str]
    """Each picture as ID-CONTENT."""
    points: list[float]
    """Their x and y in turn, from 0 to 1."""
    legend: list[str]
    """The field's commonest values, or its ranges."""
    kinds: list[int]
    """Each picture's place in the legend, or −1."""
    method: str
    notes: list[str]


@router.get("/map", response_model=Mapped)
async def collection_map(service: Served, options: Annotated[MapOptions, Query()]) -> Response:
    """Every picture's place in a plane, where those that look alike lie together."""

    def work(progress: Progress) -> Mapped:
        found = service.index.map(
            **options.model_dump(include={"method", "where", "field"}), progress=progress
        )
        keys, points = [f"{hit.id}-{hit.content}" for hit in found.hits], found.points.astype(float).round(5)
        notes = list(map(service.discreet, found.notes))
        return Mapped(keys, points.ravel().tolist(), *_kinds(found.values or []), found.method, notes)

    await service.check_method(options.method)
    job = await job_for(service, options, work, "map", options.method, options.field, *options.where)
    found = await job.result(options.wait)
    return Json(job.status, 202) if found is None else Json(found)


def _kinds(values: list[Any]) -> tuple[list[str], list[int]]:
    """Too many dates become months or years, and too many numbers or years become ranges."""
    texts = [None if value is None else str(value) for value in values]
    for length in (7, 4):
        if len(distinct := set(texts) - {None}) > _COLOURS and all(_DATE(each or "") for each in distinct):
            texts = [text and text[:length] for text in texts]
    counts = Counter(text for text in texts if text is not None)
    try:
        numbers = {text: float(text) for text in counts}
    except ValueError:
        numbers = {}
    if len(numbers) > _COLOURS:
        every = [numbers[text] for text in texts if text is not None]
        starts = np.unique(np.quantile(every, np.arange(_COLOURS) / _COLOURS, method="lower"))
        places = {text: int(np.searchsorted(starts, number, "right")) - 1 for text, number in numbers.items()}
        legend = [f"from {start:g}" for start in starts]
    else:
        legend = sorted(
            (text for text, _ in counts.most_common(_COLOURS)), key=lambda text: (numbers.get(text, 0), text)
        )
        places = {text: place for place, text in enumerate(legend)}
    return legend, [-1 if text is None else places.get(text, -1) for text in texts]
