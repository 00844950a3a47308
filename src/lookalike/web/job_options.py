"""What the routes that start a long job have in common."""

from collections.abc import Hashable
from typing import Any

from fastapi import HTTPException
from pydantic import Field

from .jobs import GONE, Job, Status, Work
from .options import MAX_ID, Options, Text
from .service import Service

RUNNING: dict[int | str, dict[str, Any]] = {202: {"model": Status, "description": "Still running."}}


class JobOptions(Options):
    wait: float | None = Field(None, ge=0, description="Seconds before answering 202; by default no limit.")
    run: Text | None = Field(
        None, description="From an earlier reply: that very result, whatever has changed."
    )
    client: Text | None = Field(
        None, description="Any name. Its next job of a kind replaces one not yet begun."
    )
    offset: int = Field(0, ge=0, le=MAX_ID)
    limit: int = Field(MAX_ID, ge=1, le=MAX_ID, description="Of groups, or of each list's members.")
    images: bool = Field(False, description="Also give the listed files as `images`, like /api/images.")

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


async def job_for(service: Service, options: JobOptions, work: Work, kind: str, *key: Hashable) -> Job:
    if options.run:
        return named_job(service, options.run, kind)
    edition = await service.work(service.index.edition, files=True)
    return service.jobs.get((kind, *key), edition, work, options.client)


def named_job(service: Service, run: str, kind: str) -> Job:
    if not run.startswith(f"{kind}-"):
        raise HTTPException(404, GONE)
    return service.jobs.named.get(run)
