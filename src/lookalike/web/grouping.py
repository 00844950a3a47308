"""Duplicates and clusters, which take long enough to be jobs."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from lookalike import Cluster, Clustering, Progress

from .jobs import Job, Status
from .options import MAX_ID, Format, Method, Options, Where
from .replies import Json, spreadsheet
from .service import Served, Service

router = APIRouter(tags=["groups"], responses={202: {"model": Status, "description": "Still running."}})


class JobOptions(Options):
    method: Method = None
    where: Where = Field([])
    wait: float | None = Field(None, ge=0, description="Seconds before answering 202; by default no limit.")
    offset: int = Field(0, ge=0, le=MAX_ID)
    limit: int = Field(MAX_ID, ge=1, le=MAX_ID, description="Of groups, or of each cluster's members.")

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class DuplicateOptions(JobOptions):
    similar: bool = Field(False, description="Bursts and retakes, in place of copies.")
    format: Format = "json"


class ClusterOptions(JobOptions):
    clusters: int | None = Field(None, ge=1, le=MAX_ID)
    algorithm: Literal["kmeans", "agglomerative", "divisive"] | None = None
    cluster: int | None = Field(None, ge=1, description="List only the cluster of this number.")
    format: Literal["json", "csv", "dendrogram"] = "json"


@dataclass
class Duplicates:
    groups: list[dict[str, Any]]
    """As `lookalike duplicates --json` gives them."""
    total: int
    spare_files: int
    spare_bytes: int
    unchecked: int
    """Files that are offline, unreadable or changed since they were indexed."""
    notes: list[str]


@dataclass
class Clusters:
    method: str
    algorithm: str
    clusters: list[Cluster]
    notes: list[str]


async def _job(service: Service, options: JobOptions, work: Callable[[Progress], Any], *key: object) -> Job:
    await service.check_method(options.method)
    edition = await service.ask(service.edition)
    return service.jobs.get((*key, options.method, *options.where), edition, work)


@router.get("/duplicates", response_model=Duplicates)
async def duplicates(service: Served, options: Annotated[DuplicateOptions, Query()]) -> Response:
    """Groups of identical files and of edited copies."""

    def work(progress: Progress) -> Any:
        return service.index.duplicates(
            **options.model_dump(include={"similar", "method", "where"}), progress=progress
        )

    job = await _job(service, options, work, "duplicates", options.similar)
    if (groups := await job.result(options.wait)) is None:
        return Json(job.status, 202)
    if options.format == "csv":
        return spreadsheet("duplicates", groups.as_csv())
    spare = [copy.bytes for group in groups for copy in group.copies if copy.spare]
    listed = [group.as_dict() for group in groups[options.page]]
    return Json(Duplicates(listed, len(groups), len(spare), sum(spare), groups.unchecked, groups.notes))


@router.get("/clusters", response_model=Clusters)
async def clusters(service: Served, options: Annotated[ClusterOptions, Query()]) -> Response:
    """Clusters of images that look alike, the largest first."""

    def work(progress: Progress) -> Clustering:
        progress("Clustering", 0, None)
        return service.index.cluster(
            **options.model_dump(include={"clusters", "algorithm", "method", "where"})
        )

    job = await _job(service, options, work, "clusters", options.clusters, options.algorithm)
    if (found := await job.result(options.wait)) is None:
        return Json(job.status, 202)
    if options.format == "csv":
        return spreadsheet("clusters", await service.ask(found.as_csv))
    if options.format == "dendrogram":
        return Response(await service.draw(_dendrogram, found), media_type="image/png")
    listed = [
        replace(each, members=each.members[options.page])
        for each in found
        if options.cluster in (None, each.number)
    ]
    if not listed:
        raise HTTPException(404, f"There is no cluster {options.cluster}; the last is {len(found)}.")
    return Json(Clusters(found.method, found.algorithm, listed, found.notes))


def _dendrogram(found: Clustering) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        found.draw_dendrogram(file := Path(folder, "dendrogram.png"))
        return file.read_bytes()
