"""What an operator watches: the health check, the metrics and the log."""

import ipaddress
import json
import sys
import time
from datetime import UTC, datetime
from http import HTTPMethod

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike import LookalikeError, NoIndex

from .replies import Json
from .service import Served

router = APIRouter(include_in_schema=False)

_METHODS = {method.value for method in HTTPMethod}


class Metrics:
    def __init__(self) -> None:
        own = self.registry = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter(
            "lookalike_requests", "Requests answered.", ["method", "route", "status"], registry=own
        )
        self.seconds = Histogram(
            "lookalike_request_duration_seconds", "Time to answer.", ["method", "route"], registry=own
        )
        self.images = Gauge("lookalike_images", "Images in the index.", registry=own)
        self.workers = Gauge("lookalike_workers", "Processes that search beside the server.", registry=own)


@router.get("/healthz")
async def health(service: Served) -> Response:
    """It needs no token, so it says nothing else."""
    try:
        await service.work(service.index.edition)
    except LookalikeError as error:
        if not (isinstance(error, NoIndex) and (service.settings.write_token or service.indexer)):
            raise HTTPException(503, "The index cannot be read.") from None
    return Json({"status": "ok"})


@router.get("/metrics")
async def metrics(service: Served, request: Request) -> Response:
    kept: Metrics = request.app.state.metrics
    kept.images.set(await service.work(len, service.index))
    kept.workers.set(len(service.search))
    encode, kind = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(kept.registry), headers={"Content-Type": kind})


def route_of(scope: Scope) -> str:
    """The route's pattern. The path itself may hold anything, a mistyped token included."""
    if route := getattr(scope.get("route"), "path_format", None):
        return route if route.startswith("/api") or not scope["path"].startswith("/api/") else f"/api{route}"
    return "/static" if scope["path"].startswith("/static/") else "other"


class Monitor:
    """Middleware that counts and logs requests. Neither takes any text from them."""

    def __init__(self, app: ASGIApp, metrics: Metrics, logs: bool) -> None:
        self.app, self._metrics, self._logs = app, metrics, logs

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, send_noting_status)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method, route = scope["method"] if scope["method"] in _METHODS else "other", route_of(scope)
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)
        if self._logs and (route, status) != ("/healthz", 200):
            line = {
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "client": _address(scope),
                "role": scope.get("role"),
                "method": method,
                "route": route,
                "status": status,
                "ms": round(1000 * seconds, 1),
            }
            print(json.dumps(line), file=sys.stderr, flush=True)


def _address(scope: Scope) -> str | None:
    """A proxy may pass on whatever its client claims. An IPv6 zone is free text too."""
    try:
        return str(ipaddress.ip_address(scope["client"][0].partition("%")[0]))
    except (TypeError, ValueError):
        return None
