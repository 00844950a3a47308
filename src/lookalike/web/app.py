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

from lookalike import Index, LookalikeError, ModelUnavailable, __version__

from . import auditing, browsing, grouping, looking_up, moving, owners_files, owning, saving, searching
from .guard import TOO_LARGE, Guard
from .indexer import Indexer
from .replies import refusal
from .service import Service
from .warming import keep_warm

STATIC = Path(__file__).with_name("static")


class Refusal(BaseModel):
    detail: str


def create_app(
    index: Index,
    token: str,
    synonyms: Path | None = None,
    window: str | None = None,
    indexer: Indexer | None = None,
    ticket: str | None = None,
) -> FastAPI:
    """With an `indexer` it is the owner's app; without, it only reads."""
    service = Service(index, synonyms, window, indexer)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warming = asyncio.create_task(keep_warm(service))
        yield
        service.jobs.close()
        warming.cancel()
        await asyncio.wait([warming])

    app = FastAPI(
        title="Lookalike",
        version=__version__,
        description=f"Every request needs the token, as ?token= or a bearer header. 413: {TOO_LARGE}",
        docs_url=None,  # Both of FastAPI's pages load scripts from other hosts.
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": Refusal, "description": "The cause, in one line."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    for routes in (searching, browsing, grouping, looking_up, auditing, saving):
        app.include_router(routes.router, prefix="/api")
    for routes in (owning, moving, owners_files) if indexer else ():
        app.include_router(routes.router)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no module loads from.
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Guard, token=token, ticket=ticket, has_owner=bool(indexer))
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
    status = 503 if isinstance(error, ModelUnavailable) else 400
    return refusal(status, request.app.state.service.discreet(str(error)))


def _cause(problem: Any) -> str:
    name = [part for part in problem["loc"] if isinstance(part, str)][-1]
    if problem["type"] == "extra_forbidden":
        return f"There is no parameter {name!r}; /openapi.json lists them."
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}."


async def _fail(request: Request, error: Exception) -> Response:
    logging.getLogger("lookalike").error(f"Could not answer {request.scope['path']}: {error!r}")
    return refusal(500, "The server failed; its terminal says why.")
