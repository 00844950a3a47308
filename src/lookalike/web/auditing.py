"""A data set's faults, and labels for the pictures that have none."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from lookalike import Audit, Finding, Hit, Progress, Suggestion

from .job_options import RUNNING, JobOptions, job_for
from .options import MAX_ID, Format, Method, Text, Where
from .replies import Json, spreadsheet
from .service import Served

router = APIRouter(tags=["audit"], responses=RUNNING)


class AuditOptions(JobOptions):
    labels: Text | None = Field(None, description="A field, folder or folder:N; by default the folders.")
    splits: Text | None = None
    only: list[Text] = Field([], max_length=20, description="The kinds to check.")
    top: int | None = Field(None, ge=1, le=MAX_ID)
    method: Method = None
    where: Where = Field([])
    kind: Text | None = Field(None, description="List only this kind's findings.")
    format: Format = "json"


@dataclass
class Check:
    kind: str
    title: str
    total: int
    findings: list[Finding]


@dataclass
class Audited:
    checks: list[Check]
    """Those that could be made."""
    audited: int
    labels: str | None
    notes: list[str]
    run: str
    images: list[Hit] | None


@dataclass
class Labelled:
    suggestions: list[Suggestion]
    total: int
    run: str
    images: list[Hit] | None


@router.get("/audit", response_model=Audited)
async def audit(service: Served, options: Annotated[AuditOptions, Query()]) -> Response:
    """Likely wrong labels, outliers, copies and faulty pictures, the worst first."""
    await service.check_method(options.method)
    asked: dict[str, Any] = options.model_dump(include={"labels", "splits", "only", "top", "method", "where"})

    def work(progress: Progress) -> Audit:
        return service.index.audit(**asked, progress=progress)

    job = await job_for(service, options, work, "audit", repr(asked))
    if (found := await job.result(options.wait)) is None:
        return Json(job.status, 202)
    if options.format == "csv":
        return spreadsheet("audit", found.as_csv())
    checks = [
        Check(kind, Audit.TITLES[kind], len(found[kind]), found[kind][options.page])
        for kind in found.checked
        if options.kind in (None, kind)
    ]
    listed = [finding for check in checks for finding in check.findings]
    ids, matches = [each.id for each in listed if each.id], [each.match for each in listed if each.match]
    images = await service.ask(service.hits, ids, matches) if options.images else None
    notes = list(map(service.discreet, found.notes))
    return Json(Audited(checks, found.images, found.labels, notes, job.name, images))


@router.get("/labels", response_model=Labelled)
async def labels(service: Served, options: Annotated[JobOptions, Query()]) -> Response:
    """Once the index has learnt: a label for each picture that has none. It is no diagnosis."""
    job = await job_for(service, options, lambda progress: service.index.label(progress=progress), "labels")
    if (found := await job.result(options.wait)) is None:
        return Json(job.status, 202)
    listed = found[options.page]
    images = await service.ask(service.hits, paths=[each.path for each in listed]) if options.images else None
    return Json(Labelled(listed, len(found), job.name, images))
