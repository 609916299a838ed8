"""LitServe. It takes JSON or forms only, so its binary route is base64 in JSON, the quicker of the two."""

import sys
from base64 import b64decode
from typing import Any

import litserve

from benchmarks.serving.peers.graph import Graph, Snapshot


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        self.graph = Graph()

    def decode_request(self, request: dict[str, Any]) -> Snapshot:
        if "base64" in request:
            return self.graph.from_bytes(b64decode(request["base64"]))
        return self.graph.from_links(request["links"])

    def batch(self, inputs: list[Snapshot]) -> list[Snapshot]:
        return inputs

    def predict(self, snapshots: Snapshot | list[Snapshot]) -> dict[str, Any] | list[dict[str, Any]]:
        return (
            self.graph.answer(snapshots) if isinstance(snapshots, list) else self.graph.answer([snapshots])[0]
        )


if __name__ == "__main__":
    port, batch = map(int, sys.argv[1:])
    api = Api(max_batch_size=batch, batch_timeout=0.002 if batch > 1 else 0)
    server = litserve.LitServer(api, accelerator="cpu", devices=1, fast_queue=True)
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False, access_log=False)
