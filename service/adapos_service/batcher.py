"""A bounded queue that runs whatever has arrived as one batch.

Batches run on the event loop, at its next turn. So a lone request waits for nothing and crosses no thread,
and the requests that arrive while one batch runs make up the next. A turn is kept short, which lets probes
and refusals through between turns.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

from adapos.errors import OverloadedError
from adapos_service.work import MOST_IN_A_BATCH, Answer, Work

_VALUES_A_BATCH = 2**17
"""Complex values in a batch, padding included: 1 MB, or 128 snapshots of 32 links with 32 taps."""

_LONGEST_TURN_S = 0.1
_ENOUGH_SNAPSHOTS = 64  # a larger batch is hardly quicker for each


@dataclass(slots=True)
class _Request:
    parts: deque[Work]  # not yet run
    deadline: float
    answers: list[Answer]
    done: asyncio.Future[list[Answer]]


class Batcher:
    """Runs `process` on the work of many requests at once, in order of arrival."""

    def __init__(
        self, process: Callable[[Sequence[Work]], list[Answer]], *, max_queue: int, deadline_s: float
    ) -> None:
        self._process = process
        self._max_queue = max_queue
        self._deadline_s = deadline_s
        self._requests: deque[_Request] = deque()
        self.waiting = 0  # snapshots

    def require_room(self, snapshots: int = 1) -> None:
        """Refuse work that the queue has no room for. An empty queue takes a request of any size."""
        if self.waiting and self.waiting + snapshots > self._max_queue:
            raise OverloadedError(f"overloaded: {self.waiting} snapshots are waiting")

    def submit(self, work: Sequence[Work], within_s: float | None = None) -> asyncio.Future[list[Answer]]:
        """Queue one request's work, which is not empty. Large work is answered in several pieces.

        The request fails with `OverloadedError` if it has not begun by the deadline, or `within_s`.
        """
        parts: deque[Work] = deque()
        snapshots = 0
        for whole in work:
            count, width, length = whole.links.values.shape
            snapshots += count
            if count <= (most := _most_snapshots(width, length)):
                parts.append(whole)
            else:
                parts.extend(whole[start : start + most] for start in range(0, count, most))
        self.require_room(snapshots)

        loop = asyncio.get_running_loop()
        if not self._requests:
            loop.call_soon(self._gather, 0)
        deadline = monotonic() + min(within_s or self._deadline_s, self._deadline_s)
        request = _Request(parts, deadline, [], loop.create_future())
        self._requests.append(request)
        self.waiting += snapshots
        return request.done

    def _gather(self, waiting_before: int) -> None:
        """Let in the requests that are already at the socket. A turn of the loop that brings none ends it."""
        if waiting_before < self.waiting < _ENOUGH_SNAPSHOTS:
            asyncio.get_running_loop().call_soon(self._gather, self.waiting)
        else:
            self._turn(monotonic())

    def _turn(self, due_s: float) -> None:
        """Run batches for as long as this turn was kept waiting, so that a flood cannot starve the queue."""
        start_s = monotonic()
        self._run_batch()
        while self._requests and monotonic() - start_s < min(start_s - due_s, _LONGEST_TURN_S):
            self._run_batch()
        if self._requests:
            asyncio.get_running_loop().call_soon(self._turn, monotonic())

    def _run_batch(self) -> None:
        owners, batch = self._take()
        try:
            answers = self._process(batch) if batch else []
        except Exception as error:  # each waiting request reports it, and the queue lives on
            for request in owners:
                if not request.done.done():
                    request.done.set_exception(error)
        else:
            for request, answer in zip(owners, answers, strict=True):
                request.answers.append(answer)
            for request in owners:
                if not request.parts and not request.done.done():
                    request.done.set_result(request.answers)

    def _take(self) -> tuple[list[_Request], list[Work]]:
        """The oldest parts that fit one batch, and the request of each."""
        owners: list[_Request] = []
        batch: list[Work] = []
        now, snapshots, widest, kind = monotonic(), 0, 0, None
        while self._requests:
            request = self._requests[0]
            if now > request.deadline and not request.answers and not request.done.done():
                request.done.set_exception(
                    OverloadedError("overloaded: the request waited past its deadline")
                )
            if request.done.done():
                self.waiting -= sum(len(part.links) for part in self._requests.popleft().parts)
                continue

            links = request.parts[0].links
            count, width, length = links.values.shape
            snapshots, widest = snapshots + count, max(widest, width)
            if batch and (links.kind != kind or snapshots > _most_snapshots(widest, length)):
                break
            kind = links.kind
            self.waiting -= count
            owners.append(request)
            batch.append(request.parts.popleft())
            if not request.parts:
                self._requests.popleft()
        return owners, batch


def _most_snapshots(links: int, length: int) -> int:
    return min(MOST_IN_A_BATCH, _VALUES_A_BATCH // (links * length or 1)) or 1
