"""Where the simulator of `adapos demo` meets the map, which may be in another process or container.

The simulator posts what is true, and learns which antennas the viewer has switched off. It then leaves their
links out. Nothing here touches positioning, so on a real site these routes cannot switch anything off.
"""

from collections import deque
from time import monotonic
from typing import Annotated, TypeVar

import msgspec
from fastapi import APIRouter, Request, Response

from adapos.errors import InputError
from adapos.site import Site
from adapos_service.web.bodies import Budget, Upload
from adapos_service.web.messages import decode
from adapos_service.web.replies import RefusedError

_ENDED_AFTER_S = 5.0
_MOMENTS = 8  # enough that the map finds the one that belongs to a fix
_MAX_BODY_BYTES = 100_000

Box = tuple[float, float, float, float]
"""Least x, least y, most x, most y."""
Body = TypeVar("Body")


class Moment(msgspec.Struct, forbid_unknown_fields=True):
    """The simulated world at one instant."""

    time_s: float
    positions_m: dict[str, tuple[float, float]]  # by device
    walls: Box
    obstacles: list[Box]
    off: list[str]  # the antennas that the show would have off


class Switch(msgspec.Struct, forbid_unknown_fields=True):
    """A click on the map."""

    antennas: Annotated[list[str], msgspec.Meta(min_length=1)]
    on: bool


class Stage:
    """The latest moments, and the antennas that are off. The first click takes those over from the show."""

    def __init__(self, site: Site) -> None:
        self._ids = frozenset(site.ids)
        self._moments: deque[Moment] = deque(maxlen=_MOMENTS)
        self._shown_s = 0.0
        self._chosen: set[str] | None = None

    def show(self, moment: Moment) -> None:
        self._require_known(moment.off)
        self._forget_if_ended()
        self._moments.append(moment)
        self._shown_s = monotonic()

    def switch(self, switch: Switch) -> None:
        self._require_known(switch.antennas)
        self._forget_if_ended()
        if not self._moments:
            raise RefusedError(409, "no demo is running")
        self._chosen = (
            self._off().difference(switch.antennas) if switch.on else {*self._off(), *switch.antennas}
        )

    def resume(self) -> None:
        """Give the antennas back to the show."""
        self._chosen = None

    def report(self) -> Response:
        """With no demo running, `moments` is empty."""
        self._forget_if_ended()
        state = {
            "moments": list(self._moments),
            "off": sorted(self._off()),
            "by_hand": self._chosen is not None,
        }
        return Response(msgspec.json.encode(state), media_type="application/json")

    def _off(self) -> set[str]:
        if self._chosen is not None:
            return self._chosen
        return set(self._moments[-1].off if self._moments else ())

    def _forget_if_ended(self) -> None:
        if monotonic() - self._shown_s > _ENDED_AFTER_S:
            self._moments.clear()
            self._chosen = None

    def _require_known(self, antennas: list[str]) -> None:
        if not self._ids.issuperset(antennas):
            raise InputError("it names an antenna that the site does not have")


def stage_routes(site: Site) -> APIRouter:
    """The routes of a new stage. Each answers with its state, and needs the key like any other data."""
    router, stage, budget = APIRouter(prefix="/demo"), Stage(site), Budget(_MAX_BODY_BYTES)

    async def read(request: Request, kind: type[Body]) -> Body:
        with Upload(budget) as upload:
            return decode(await upload.read(dict(request.scope["headers"]), request.receive), kind)

    @router.get("")
    async def state() -> Response:
        return stage.report()

    @router.post("/moment")
    async def show(request: Request) -> Response:
        stage.show(await read(request, Moment))
        return stage.report()

    @router.post("/switch")
    async def switch(request: Request) -> Response:
        stage.switch(await read(request, Switch))
        return stage.report()

    @router.post("/resume")
    async def resume() -> Response:
        stage.resume()
        return stage.report()

    return router
