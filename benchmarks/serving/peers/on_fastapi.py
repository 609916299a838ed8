"""FastAPI. The routes are coroutines that return a ready response, which is the quickest way on one core."""

import sys

import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from benchmarks.serving.peers.graph import Graph, Snapshot

app = FastAPI()
graph = Graph()


class Link(BaseModel):
    antenna: str
    re: list[float]
    im: list[float]


class Body(BaseModel):
    device: str | None = None
    time_s: float | None = None
    links: list[Link]


@app.post("/plain")
async def plain(body: Body) -> Response:
    """The route as FastAPI's manual writes it, with a validated body."""
    return _answer(graph.from_links([vars(link) for link in body.links]))


@app.post("/unchecked")
async def unchecked(request: Request) -> Response:
    """Tuned by hand: orjson on the raw body, and no validation."""
    return _answer(graph.from_links(orjson.loads(await request.body())["links"]))


@app.post("/binary")
async def binary(request: Request) -> Response:
    return _answer(graph.from_bytes(await request.body()))


def _answer(snapshot: Snapshot) -> Response:
    return Response(orjson.dumps(graph.answer([snapshot])[0]), media_type="application/json")


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False, proxy_headers=False, server_header=False)
