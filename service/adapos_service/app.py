"""The ASGI application: a guard, then the routes that take snapshots, then FastAPI for all the others.

FastAPI's routing, request objects and middleware take about as long as a small model does. So the routes
that take snapshots are answered here, from the raw ASGI messages.
"""

import logging
from functools import cache, partial
from importlib.metadata import version
from time import perf_counter

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from adapos.errors import AdaPosError, InputError
from adapos_service.live_map import add_live_map
from adapos_service.service import Service
from adapos_service.settings import MB
from adapos_service.web.bodies import Budget, Upload
from adapos_service.web.guard import OPEN_FOLDER, Guard
from adapos_service.web.locating import HANDLERS, Handler
from adapos_service.web.metrics import Metrics
from adapos_service.web.openapi import complete_openapi
from adapos_service.web.replies import RefusedError, Reply, refusal
from adapos_service.web.routes import router

log = logging.getLogger(__name__)


class App:
    """Serves `service` to those whom `guard` lets in."""

    def __init__(self, service: Service, guard: Guard) -> None:
        self._service, self._guard = service, guard
        self._budget = Budget(int(service.settings.max_body_mb * MB))
        self._metrics = Metrics(service, {handler.__name__ for handler in HANDLERS.values()})
        self._api = _api(service, self._metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._api(scope, receive, send)
        if (handler := HANDLERS.get(scope["path"])) and scope["method"] == "POST":
            start_s = perf_counter()
            reply = await self._answer(handler, scope, receive)
            self._metrics.count(handler.__name__, reply.status, perf_counter() - start_s)
            return await reply(scope, receive, send)
        try:
            self._guard.check(scope["path"], dict(scope["headers"]))
            if handler:
                raise RefusedError(405, "Method Not Allowed: use POST")
        except RefusedError as error:
            return await refusal(error)(scope, receive, send)
        return await self._api(scope, receive, send)

    async def _answer(self, handler: Handler, scope: Scope, receive: Receive) -> Reply:
        headers = dict(scope["headers"])
        try:
            self._guard.check(scope["path"], headers)
            self._service.batcher.require_room()  # before the body costs anything
            with Upload(self._budget) as upload:
                return await handler(self._service, headers, await upload.read(headers, receive))
        except AdaPosError as error:
            return refusal(error)
        except Exception:
            log.exception("failed to answer %s", scope["path"])
            return refusal(RefusedError(500, "the server failed; its log has the cause"))


def _api(service: Service, metrics: Metrics) -> FastAPI:
    api = FastAPIOffline(
        title="AdaPos",
        summary="Radio positioning from whichever antennas work right now.",
        version=version("adapos"),
        redoc_url=None,
        static_url=f"{OPEN_FOLDER}docs",
        swagger_ui_parameters={"validatorUrl": None},  # the default sends the page's address to a web service
        openapi_tags=[{"name": name} for name in ("locate", "state", "operation", "inference protocol")],
        lifespan=lambda _: service.running(),
        exception_handlers={
            AdaPosError: _refuse,
            RequestValidationError: _invalid,
            HTTPException: _not_routed,
        },
    )
    api.state.service, api.state.metrics = service, metrics
    api.include_router(router)
    add_live_map(api, service.pipeline.site)
    api.openapi = cache(partial(complete_openapi, api, service.pipeline.site))  # type: ignore[method-assign]
    return api


async def _refuse(request: Request, error: AdaPosError) -> Reply:
    return refusal(error)


async def _invalid(request: Request, error: RequestValidationError) -> Reply:
    fault = error.errors()[0]
    return refusal(InputError(f"{fault['loc'][-1]}: {fault['msg']}"))


async def _not_routed(request: Request, error: HTTPException) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
