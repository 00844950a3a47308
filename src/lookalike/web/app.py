"""The application: its routes, its page, and how errors become replies."""

import asyncio
import logging
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lookalike import Index, IndexAway, LookalikeError, ModelUnavailable, __version__

from . import (
    auditing,
    browsing,
    grouping,
    identifying,
    items,
    looking_up,
    mapping,
    monitoring,
    moving,
    owners_files,
    owning,
    saving,
    searching,
)
from .guard import Guard, view_of
from .indexer import Indexer
from .public_index import PublicIndex
from .public_paths import PathHider
from .replies import refusal
from .service import Service
from .settings import Settings
from .warming import keep_warm

STATIC = Path(__file__).with_name("static")


class Refusal(BaseModel):
    detail: str


def create_app(
    index: Index,
    settings: Settings,
    token: str,
    indexer: Indexer | None = None,
    ticket: str | None = None,
) -> FastAPI:
    """With an `indexer` it is the owner's app."""
    if settings.is_public:
        index = PublicIndex(index.folders, partial=index.partial)
    service = Service(index, settings, view_of(token), indexer)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warming = asyncio.create_task(keep_warm(service))
        yield
        service.jobs.close()
        warming.cancel()
        await asyncio.wait([warming])
        await service.search.close()
        if settings.is_public:  # It is our own. It waits for a refit, which is safe to cut short.
            await asyncio.wait([asyncio.create_task(service.work(index.close))], timeout=1)

    app = FastAPI(
        title="Lookalike",
        version=__version__,
        description="Every request needs the token, as ?token= or a bearer header; items need the write token.",
        servers=[{"url": settings.public_url.rstrip("/")}] if settings.public_url else None,
        redirect_slashes=False,  # It would lead out of a sub-path.
        docs_url=None,  # Both of FastAPI's pages load scripts from other hosts.
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": Refusal, "description": "The cause, in one line."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.metrics = service, monitoring.Metrics()
    for routes in (searching, identifying, browsing, grouping, mapping, looking_up, auditing, saving):
        app.include_router(routes.router, prefix="/api")
    for routes in (items, monitoring, *((owning, moving, owners_files) if indexer else ())):
        app.include_router(routes.router)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no module loads from.
    app.mount("/static", StaticFiles(directory=STATIC))
    if isinstance(index, PublicIndex):
        app.add_middleware(PathHider, current=index.paths)
    app.add_middleware(Guard, settings=settings, token=token, ticket=ticket, has_owner=bool(indexer))
    app.add_middleware(monitoring.Monitor, metrics=app.state.metrics, logs=settings.is_service)
    for kind in (LookalikeError, HTTPException, RequestValidationError, ValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(Exception, _fail)
    _declare_token(app.openapi())
    return app


def _declare_token(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "query": {"type": "apiKey", "in": "query", "name": "token"},
    }
    schema["security"] = [{"bearer": []}, {"query": []}]


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError | ValidationError):
        return refusal(422, " ".join(map(_cause, error.errors())))
    status = 503 if isinstance(error, ModelUnavailable | IndexAway) else 400
    return refusal(status, request.app.state.service.discreet(getattr(error, "advice", None) or str(error)))


def _cause(problem: Any) -> str:
    name = [part for part in problem["loc"] if isinstance(part, str)][-1]
    if problem["type"] == "extra_forbidden":
        return f"There is no parameter {name!r}; /openapi.json lists them."
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}."


async def _fail(request: Request, error: Exception) -> Response:
    cause, settings = repr(error), request.app.state.service.settings
    for token in filter(None, (settings.token, settings.write_token)):
        cause = cause.replace(token, "TOKEN")
    logging.getLogger("lookalike").error(f"Could not answer {monitoring.route_of(request.scope)}: {cause}")
    return refusal(500, "The server failed; its terminal says why.")
