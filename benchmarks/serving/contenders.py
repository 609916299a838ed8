"""The servers that are compared: how each is installed and started, and what its routes are sent."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from benchmarks.serving import traffic
from benchmarks.serving.processes import Running, free_port, serving

INFER = "/v2/models/adapos/infer"

_PACKAGES = {
    "fastapi": ["fastapi"],
    "litserve": ["litserve==0.2.19"],
    # OpenTelemetry's packages must be of one release, which pip does not always find by itself.
    "mlserver": [
        "mlserver==1.7.1",
        "opentelemetry-sdk==1.39.1",
        "opentelemetry-exporter-otlp-proto-grpc==1.39.1",
        "opentelemetry-instrumentation-fastapi==0.60b1",
        "opentelemetry-instrumentation-grpc==0.60b1",
    ],
}


@dataclass(frozen=True)
class Route:
    """One way in. The figures of a `reference` are shown, but it is not among the peers to beat."""

    name: str
    kind: Literal["json", "binary"]
    path: str
    encode: traffic.Encoder
    role: Literal["ours", "peer", "reference"] = "peer"
    grpc: tuple[int, Path] | None = None  # its port, and a Python that can call it


Contender = tuple[AbstractContextManager[Running], list[Route]]


def install_peers(folder: Path) -> dict[str, Path]:
    """Each peer's Python, in a venv of its own with the ONNX Runtime that adapos has here."""
    shared = [f"onnxruntime=={version('onnxruntime')}", "uvicorn[standard]", "orjson"]
    pythons = {name: folder / name / "bin/python" for name in _PACKAGES}
    for name, python in pythons.items():
        if not (installed := folder / name / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *_PACKAGES[name], *shared], check=True)
            installed.touch()
    return pythons


def adapos(model: Path, *options: str) -> AbstractContextManager[Running]:
    """`adapos serve`, with its defaults."""
    port = free_port()
    return serving(
        [traffic.ADAPOS, "serve", str(model), "--port", str(port), *options], port, "/readyz", model
    )


def contenders(model: Path, pythons: dict[str, Path]) -> Iterator[Contender]:
    """Each server in each of the settings that might be its best."""

    def peer(name: str, ready_path: str, *arguments: int) -> AbstractContextManager[Running]:
        port = free_port()
        module = f"benchmarks.serving.peers.on_{name}"
        return serving(
            [str(pythons[name]), "-m", module, *map(str, (port, *arguments))], port, ready_path, model
        )

    yield (
        adapos(model),
        [
            Route("adapos", "json", "/v1/locate", traffic.as_json, "ours"),
            Route("adapos", "binary", INFER, traffic.as_binary_tensors, "ours"),
        ],
    )
    yield (
        peer("fastapi", "/docs"),
        [
            Route("FastAPI", "json", "/plain", traffic.as_json),
            Route("FastAPI, orjson and no validation", "json", "/unchecked", traffic.as_json, "reference"),
            Route("FastAPI", "binary", "/binary", traffic.as_bare_bytes),
        ],
    )
    for batch in (1, 16):
        name = f"LitServe, batches of {batch}"
        yield (
            peer("litserve", "/health", batch),
            [
                Route(name, "json", "/predict", traffic.as_json),
                Route(name, "binary", "/predict", traffic.as_base64),
            ],
        )
    for batch, shaped in ((1, lambda sample: sample), (16, traffic.padded)):
        name, grpc = f"MLServer, batches of {batch}", (free_port(), pythons["mlserver"])
        yield (
            peer("mlserver", "/v2/models/adapos/ready", grpc[0], batch),
            _mlserver_routes(name, shaped, grpc),
        )


def _mlserver_routes(
    name: str, shaped: Callable[[traffic.Sample], traffic.Sample], grpc: tuple[int, Path]
) -> list[Route]:
    return [
        Route(name, "json", INFER, lambda sample: traffic.as_json_tensors(shaped(sample))),
        Route(name, "binary", INFER, lambda sample: traffic.as_binary_tensors(shaped(sample)), grpc=grpc),
    ]
