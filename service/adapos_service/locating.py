"""The routes that take snapshots: each turns a body into work, and the answers into a reply."""

from collections.abc import Awaitable, Callable, Mapping

import msgspec

from adapos.errors import InputError
from adapos.fix import Fix
from adapos.snapshot import Snapshot
from adapos_service import inference, messages
from adapos_service.messages import LocateRequest
from adapos_service.replies import Failure, Reply
from adapos_service.service import Service
from adapos_service.tensors import split_body
from adapos_service.work import Work

Handler = Callable[[Service, Mapping[bytes, bytes], bytes], Awaitable[Reply]]

_HEADER_LENGTH = b"inference-header-content-length"


class BatchResponse(msgspec.Struct):
    """An answer for each snapshot, in order. A bad snapshot has an error in its place."""

    results: list[Fix | Failure]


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


async def infer(service: Service, headers: Mapping[bytes, bytes], body: bytes) -> Reply:
    """Locate a batch of tensors, in JSON or binary (Open Inference Protocol)."""
    request, blocks = split_body(body, headers.get(_HEADER_LENGTH))
    work = inference.to_work(request, blocks, service.pipeline.site, service.settings.max_batch)
    wanted = inference.wanted_outputs(request)
    if locator := service.pipeline.locator:
        locator.require_delay(work.links)
    request.inputs.clear()  # Python's floats take eight times the room of the arrays, and would wait too
    answers = await service.batcher.submit([work], request.parameters.timeout / 1e6)
    header, tensors = inference.encode_answers(request, wanted, answers)
    if not tensors:
        return Reply(header)
    return Reply(
        header + tensors,
        [(b"content-type", b"application/octet-stream"), (_HEADER_LENGTH, b"%d" % len(header))],
    )


HANDLERS: dict[str, Handler] = {
    "/v1/locate": locate,
    "/v1/locate/batch": locate_batch,
    **{f"{path}/infer": infer for path in inference.MODEL_PATHS},
}


def _read(service: Service, request: LocateRequest) -> tuple[Snapshot, Work]:
    locator = service.pipeline.locator
    snapshot = messages.to_snapshot(
        request, service.pipeline.site, bool(locator and locator.info.needs_delay)
    )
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
