"""The live map at `/`: static files that poll the public routes, and the demo's stage."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from adapos.site import Site
from adapos_service.live_map.stage import stage_routes
from adapos_service.web.guard import OPEN_FOLDER

_STATIC = Path(__file__).with_name("static")
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
}


def add_live_map(api: FastAPI, site: Site) -> None:
    """Serve the map of `site` from `api`."""

    @api.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html", headers=_PAGE_HEADERS)

    api.mount(f"{OPEN_FOLDER}map", StaticFiles(directory=_STATIC))
    api.include_router(stage_routes(site), include_in_schema=False)
