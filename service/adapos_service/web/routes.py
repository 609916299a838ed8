"""The routes about the service's state. All are coroutines: that state belongs to the event loop."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from time import monotonic, time
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from adapos.model_file import Accuracy, Frame
from adapos.site import Site
from adapos_service.fleet.devices import Sighting
from adapos_service.fleet.feed import DeviceFix, Listener
from adapos_service.monitoring.health import AntennaHealth, Health
from adapos_service.monitoring.quality import Recent
from adapos_service.recorder import State
from adapos_service.service import Service
from adapos_service.settings import MAX_LINKS, MB
from adapos_service.web import inference
from adapos_service.web.metrics import CONTENT_TYPE
from adapos_service.web.replies import RefusedError

router = APIRouter()

_PRIVATE = {"cache-control": "no-store"}
_POSITIONS_A_TURN = 100
_NO_ANTENNA: dict[int | str, dict[str, Any]] = {404: {"description": "The site has no such antenna."}}
_NOT_RECORDING = {**_NO_ANTENNA, 409: {"description": "The server does not record."}}


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]


@dataclass
class Limits:
    """The most that one request may hold."""

    body_bytes: int
    batch_snapshots: int
    links: int


@dataclass
class ModelReport:
    """What is served. With a site alone, the fields that describe a model are null."""

    site: Site
    limits: Limits
    recording: State | None
    needs_phase: bool  # false if links may be magnitudes
    id: str | None = None
    frame: Frame | None = None
    extent: tuple[float, float, float, float] | None = None  # least x, least y, most x, most y
    needs_delay: bool = False
    preset: str | None = None
    learned_from: tuple[str, ...] = ()
    accuracy: Accuracy | None = None
    refused_file: str | None = None  # why the file that is now at the model's path is not served


@dataclass
class HealthReport:
    """The health of each antenna and array, and of the fixes."""

    now_s: float  # Unix time on the server
    antennas: list[AntennaHealth]
    arrays: list[Health]
    recent: Recent


@dataclass
class Positions:
    """Each device's latest answer, the one heard from longest ago first."""

    now_s: float  # Unix time on the server
    devices: int  # all that the server remembers, listed or not
    positions: list[DeviceFix]


@router.get("/v1/model", tags=["state"])
async def model(service: Served) -> ModelReport:
    """The model's id, site, frame and measured accuracy."""
    pipeline, settings = service.pipeline, service.settings
    limits = Limits(int(settings.max_body_mb * MB), settings.max_batch, MAX_LINKS)
    recording = pipeline.recorder.state if pipeline.recorder else None
    report = ModelReport(pipeline.site, limits, recording, pipeline.needs_phase)
    if pipeline.locator and service.model_file:
        report.id, report.refused_file = pipeline.locator.id, service.model_file.refusal
        for key in ("frame", "extent", "needs_delay", "preset", "learned_from", "accuracy"):
            setattr(report, key, getattr(pipeline.locator.info, key))
    return report


@router.get("/v1/antennas", tags=["state"], response_model=HealthReport)
async def antennas(service: Served) -> Response:
    """Each antenna's and array's recent health."""
    pipeline = service.pipeline
    report = HealthReport(time(), *pipeline.health(), pipeline.monitor.quality().recent(monotonic()))
    return Response(msgspec.json.encode(report), media_type="application/json")


async def _antenna(service: Served, antenna: str) -> int:
    if (index := service.pipeline.site.index.get(antenna)) is None:
        raise RefusedError(404, f"antenna: {antenna!r:.80} is not in the site")
    return index


Chosen = Annotated[int, Depends(_antenna)]


@router.post("/v1/antennas/{antenna:path}/disable", tags=["operation"], responses=_NOT_RECORDING)
async def disable(service: Served, index: Chosen, record: bool = False) -> AntennaHealth:
    """Leave an antenna out until it is enabled or the server restarts. With `record`, still record it."""
    if record and service.pipeline.recorder is None:
        raise RefusedError(409, "record: this server was started without --record")
    service.pipeline.exclusions.disable(index, record=record)
    return service.pipeline.health()[0][index]


@router.post("/v1/antennas/{antenna:path}/enable", tags=["operation"], responses=_NO_ANTENNA)
async def enable(service: Served, index: Chosen) -> AntennaHealth:
    """Use an antenna again."""
    service.pipeline.enable(index)
    return service.pipeline.health()[0][index]


@router.get("/v1/positions", tags=["state"], response_model=Positions)
async def positions(service: Served, last: Annotated[int | None, Query(ge=1)] = None) -> Response:
    """Each device's latest fix, or those of the `last` devices that were heard."""
    devices = service.pipeline.devices
    pieces = _in_pieces(Positions(time(), len(devices), []), devices.latest(last))
    return StreamingResponse(pieces, headers=_PRIVATE, media_type="application/json")


async def _in_pieces(empty: Positions, sightings: Sequence[Sighting]) -> AsyncIterator[bytes]:
    """The JSON of `Positions`. A large fleet's can take 100 MB, so positioning goes on between pieces."""
    yield msgspec.json.encode(empty).removesuffix(b"]}")
    for start in range(0, len(sightings), _POSITIONS_A_TURN):
        piece = [DeviceFix.of(sighting) for sighting in sightings[start : start + _POSITIONS_A_TURN]]
        yield (b"," if start else b"") + msgspec.json.encode(piece)[1:-1]
        await asyncio.sleep(0)
    yield b"]}"


class EventStream(StreamingResponse):
    """Server-sent events that are already encoded, once for all listeners."""

    media_type = "text/event-stream"


async def _listener(service: Served) -> AsyncIterator[Listener]:
    with service.pipeline.feed.listen() as listener:
        yield listener


@router.get("/v1/positions/stream", tags=["state"], response_class=EventStream)
async def stream(service: Served, listener: Annotated[Listener, Depends(_listener)]) -> Response:
    """Server-sent events: one for each snapshot, whose data is like an item of `/v1/positions`."""
    return EventStream(
        service.pipeline.feed.events(listener), headers={**_PRIVATE, "x-accel-buffering": "no"}
    )


@router.get("/healthz", tags=["operation"])
@router.get("/v2/health/live", tags=["inference protocol"])
async def live() -> dict[str, bool]:
    """The server is alive."""
    return {"live": True}


@router.get("/readyz", tags=["operation"])
@router.get("/v2/health/ready", tags=["inference protocol"])
async def ready(service: Served) -> dict[str, bool]:
    """A warmed model, or a site alone, is loaded, and the server is not stopping."""
    if not service.ready:
        raise RefusedError(503, "the server is starting or stopping")
    return {"live": True, "ready": True}


@router.get("/metrics", tags=["operation"], response_class=Response)
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE)


@router.get("/v2", tags=["inference protocol"])
async def server_metadata() -> dict[str, Any]:
    """The server's name, version and extensions."""
    return {"name": "adapos", "version": version("adapos"), "extensions": ["binary_tensor_data"]}


@router.get(inference.MODEL_PATHS[0], tags=["inference protocol"])
@router.get(inference.MODEL_PATHS[1], include_in_schema=False)
async def model_metadata(service: Served) -> dict[str, Any]:
    """The model's inputs and outputs."""
    return inference.describe_model(service.pipeline.site)


@router.get(f"{inference.MODEL_PATHS[0]}/ready", tags=["inference protocol"])
@router.get(f"{inference.MODEL_PATHS[1]}/ready", include_in_schema=False)
async def model_ready(service: Served) -> dict[str, Any]:
    """The model is ready when the server is."""
    await ready(service)
    return {"name": inference.MODEL_NAME, "ready": True}
