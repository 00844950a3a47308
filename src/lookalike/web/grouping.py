"""Duplicates and clusters, which take long enough to be jobs."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from lookalike import Cluster, Clustering, Copy, Group, Hit, Progress
from lookalike import Duplicates as Groups

from .job_options import RUNNING, JobOptions, job_for
from .options import MAX_ID, Format, Id, Method, Where
from .replies import Json, spreadsheet
from .service import Served

router = APIRouter(tags=["groups"], responses=RUNNING)


class GroupOptions(JobOptions):
    method: Method = None
    where: Where = Field([])


class DuplicateOptions(GroupOptions):
    similar: bool = Field(False, description="Bursts and retakes, in place of copies.")
    format: Format = "json"


class ClusterOptions(GroupOptions):
    clusters: int | None = Field(None, ge=1, le=MAX_ID)
    algorithm: Literal["kmeans", "agglomerative", "divisive"] | None = None
    cluster: int | None = Field(None, ge=1, description="List only the cluster of this number.")
    containing: Id | None = Field(None, description="List only the cluster of this image.")
    format: Literal["json", "csv", "dendrogram"] = "json"


@dataclass
class Duplicates:
    groups: list[dict[str, Any]]
    """As `lookalike duplicates --json` gives them."""
    total: int
    spare_files: int
    spare_bytes: int
    going_files: int
    """Those that are spare or marked to be moved, and meet the filter."""
    going_bytes: int
    chosen_files: int
    """Those of them that are not spare."""
    keep: list[str]
    """The folders whose files never move."""
    filtered_out: list[int]
    """The ids of the listed files that do not meet the filter."""
    unchecked: int
    """Files that are offline, unreadable or changed since they were indexed."""
    notes: list[str]
    run: str
    images: list[Hit] | None


@dataclass
class Clusters:
    method: str
    algorithm: str
    clusters: list[Cluster]
    notes: list[str]
    run: str
    images: list[Hit] | None


def going(groups: Groups, among: list[Group]) -> list[Copy]:
    """The files that a move in the app takes."""
    marked = (copy for group in among for copy in group.copies if copy.spare or copy.choice == "move")
    return [copy for copy in marked if copy.id not in groups.filtered_out]


def counts_of(groups: Groups) -> dict[str, Any]:
    spare = [copy.bytes for group in groups for copy in group.copies if copy.spare]
    leaving = going(groups, groups)
    return {
        "spare_files": len(spare),
        "spare_bytes": sum(spare),
        "going_files": len(leaving),
        "going_bytes": sum(copy.bytes for copy in leaving),
        "chosen_files": sum(not copy.spare for copy in leaving),
    }


@router.get("/duplicates", response_model=Duplicates)
async def duplicates(service: Served, options: Annotated[DuplicateOptions, Query()]) -> Response:
    """Groups of identical files and of edited copies."""

    def work(progress: Progress) -> Any:
        return service.index.duplicates(
            **options.model_dump(include={"similar", "method", "where"}), progress=progress
        )

    await service.check_method(options.method)
    job = await job_for(service, options, work, "duplicates", options.similar, options.method, *options.where)
    if (groups := await job.result(options.wait)) is None:
        return Json(job.status, 202)
    if options.format == "csv":
        return spreadsheet("duplicates", groups.as_csv())
    listed = [group.as_dict() for group in groups[options.page]]
    ids = [copy.id for group in groups[options.page] for copy in group.copies]
    images = await service.ask(service.hits, ids) if options.images else None
    return Json(
        Duplicates(
            listed,
            len(groups),
            **counts_of(groups),
            keep=groups.keep,
            filtered_out=sorted(groups.filtered_out.intersection(ids)),
            unchecked=groups.unchecked,
            notes=list(map(service.discreet, groups.notes)),
            run=job.name,
            images=images,
        )
    )


@router.get("/clusters", response_model=Clusters)
async def clusters(service: Served, options: Annotated[ClusterOptions, Query()]) -> Response:
    """Clusters of images that look alike, the largest first."""

    def work(progress: Progress) -> Clustering:
        progress("Clustering", 0, None)
        return service.index.cluster(
            **options.model_dump(include={"clusters", "algorithm", "method", "where"})
        )

    await service.check_method(options.method)
    key = options.clusters, options.algorithm, options.method, *options.where
    job = await job_for(service, options, work, "clusters", *key)
    if (found := await job.result(options.wait)) is None:
        return Json(job.status, 202)
    if options.format == "csv":
        return spreadsheet("clusters", await service.ask(found.as_csv))
    if options.format == "dendrogram":
        return Response(await service.draw(_dendrogram, found), media_type="image/png")
    listed = [each for each in found if options.cluster in (None, each.number)]
    if not listed:
        raise HTTPException(404, f"There is no cluster {options.cluster}; the last is {len(found)}.")
    if options.containing:
        id = await service.ask(service.id_of, options.containing)
        listed = [each for each in listed if any(member.id == id for member in each.members)]
        if not listed:
            raise HTTPException(404, "The picture that stood for this cluster is gone, or in none now.")
    listed = [replace(each, members=each.members[options.page]) for each in listed]
    ids = [member.id for each in listed for member in each.members]
    images = await service.ask(service.hits, ids) if options.images else None
    notes = list(map(service.discreet, found.notes))
    return Json(Clusters(found.method, found.algorithm, listed, notes, job.name, images))


def _dendrogram(found: Clustering) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        found.draw_dendrogram(file := Path(folder, "dendrogram.png"))
        return file.read_bytes()
