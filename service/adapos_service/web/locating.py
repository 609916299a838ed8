"""The routes that take snapshots: each turns a body into work, and the answers into a reply."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any

import msgspec

from adapos.errors import InputError
from adapos.fix import Fix
from adapos.snapshot import Snapshot
from adapos_service.gathering import Report, Result
from adapos_service.service import Service
from adapos_service.web import inference, messages
from adapos_service.web.messages import LocateRequest, ReportRequest
from adapos_service.web.replies import Failure, Reply
from adapos_service.work import Work

Handler = Callable[[Service, Mapping[bytes, bytes], bytes], Awaitable[Reply]]

_HEADER_LENGTH = b"inference-header-content-length"
_FIX_OR_FAILURE = [{"$ref": f"#/components/schemas/{kind.__name__}"} for kind in (Fix, Failure)]


class BatchResponse(msgspec.Struct):
    """An answer for each snapshot, in order. A bad snapshot has an error in its place."""

    # msgspec cannot describe a union of two kinds of object by itself.
    results: list[Annotated[Any, msgspec.Meta(extra_json_schema={"anyOf": _FIX_OR_FAILURE})]]


class ReportResponse(msgspec.Struct):
    """What became of a report. Only the one that completes its snapshot has the fix."""

    result: Result
    fix: Fix | None = None


async def locate(service: Service, headers: Mapping[bytes, bytes], body: bytes) -> Reply:
    """Locate one snapshot."""
    snapshot, work = _read(service, messages.decode(body, LocateRequest))
    (answer,) = await service.batcher.submit([work])
    return Reply(msgspec.json.encode(snapshot.with_unknown(answer.fixes[0])))


async def locate_batch(service: Service, headers: Mapping[bytes, bytes], body: bytes) -> Reply:
    """Locate several snapshots."""
    read = _read_batch(service, body)
    work = [item[1] for item in read if not isinstance(item, Failure)]
    answers = iter(await service.batcher.submit(work) if work else ())
    results = [
        item if isinstance(item, Failure) else item[0].with_unknown(next(answers).fixes[0]) for item in read
    ]
    return Reply(msgspec.json.encode(BatchResponse(results)))


async def report(service: Service, headers: Mapping[bytes, bytes], body: bytes) -> Reply:
    """Take some links of a snapshot, from a radio that reports separately."""
    request, pipeline = messages.decode(body, ReportRequest), service.pipeline
    if not request.links:
        raise InputError("links: a report needs at least one")
    snapshot, _ = _read(service, request)
    links = snapshot.links
    if snapshot.unknown:
        links = links.only(links.antenna[0] < len(pipeline.site.ids))
        pipeline.unknown_links += len(snapshot.unknown)
    result, answered = service.gatherer.add(
        Report(links, request.device or None, request.burst, request.time_s)
    )
    fix = None if answered is None else snapshot.with_unknown((await answered)[0].fixes[0])
    return Reply(msgspec.json.encode(ReportResponse(result, fix)))


async def infer(service: Service, headers: Mapping[bytes, bytes], body: bytes) -> Reply:
    """Locate a batch of tensors, in JSON or binary (Open Inference Protocol)."""
    site, max_batch = service.pipeline.site, service.settings.max_batch
    work, outputs = inference.read_request(body, headers.get(_HEADER_LENGTH), site, max_batch)
    if locator := service.pipeline.locator:
        locator.require_delay(work.links)
    header, tensors = outputs.write(await service.batcher.submit([work], outputs.within_s))
    if not tensors:
        return Reply(header)
    return Reply(
        header + tensors,
        [(b"content-type", b"application/octet-stream"), (_HEADER_LENGTH, b"%d" % len(header))],
    )


HANDLERS: dict[str, Handler] = {
    "/v1/locate": locate,
    "/v1/locate/batch": locate_batch,
    "/v1/reports": report,
    **{f"{path}/infer": infer for path in inference.MODEL_PATHS},
}


def _read(service: Service, request: LocateRequest) -> tuple[Snapshot, Work]:
    pipeline = service.pipeline
    needs_delay = bool(pipeline.locator and pipeline.locator.info.needs_delay)
    snapshot = messages.to_snapshot(request, pipeline.site, needs_delay, pipeline.needs_phase)
    return snapshot, Work(snapshot.links, [request.device or None], [request.time_s])


def _read_batch(service: Service, body: bytes) -> list[tuple[Snapshot, Work] | Failure]:
    site = service.pipeline.site
    longest = max(site.taps or 0, len(site.subcarriers_hz or ()))
    read: list[tuple[Snapshot, Work] | Failure] = []
    for request in messages.decode_batch(body, service.settings.max_batch, longest):
        try:
            read.append(Failure(str(request)) if isinstance(request, InputError) else _read(service, request))
        except InputError as error:
            read.append(Failure(str(error)))
    return read
