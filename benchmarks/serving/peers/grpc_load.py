"""What `post.lua` does, for gRPC, which wrk does not speak. Arguments: port, folder, connections, seconds.

The folder holds Open Inference Protocol bodies with binary tensors. They are turned into messages first.
"""

import asyncio
import json
import sys
from itertools import cycle
from pathlib import Path
from time import perf_counter

import grpc
import numpy as np
from mlserver.grpc.dataplane_pb2 import ModelInferRequest


def message(request: bytes) -> bytes:
    body = request.partition(b"\r\n\r\n")[2]
    header, start = json.JSONDecoder().raw_decode(body.decode("latin-1"))
    infer = ModelInferRequest(model_name="adapos")
    for tensor in header["inputs"]:
        infer.inputs.add(name=tensor["name"], datatype=tensor["datatype"], shape=tensor["shape"])
        infer.raw_input_contents.append(
            body[start : (start := start + tensor["parameters"]["binary_data_size"])]
        )
    return bytes(infer.SerializeToString())


async def load(port: int, folder: Path, connections: int, seconds: float) -> None:
    messages = cycle([message(path.read_bytes()) for path in sorted(folder.iterdir())])
    latencies_ms: list[float] = []
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        end_s = perf_counter() + seconds

        async def ask() -> None:
            while (start_s := perf_counter()) < end_s:
                await infer(next(messages))
                latencies_ms.append(1e3 * (perf_counter() - start_s))

        await asyncio.gather(*(ask() for _ in range(connections)))
    p50_ms, p99_ms = np.quantile(latencies_ms, [0.5, 0.99])
    print(json.dumps({"per_s": len(latencies_ms) / seconds, "p50_ms": p50_ms, "p99_ms": p99_ms, "failed": 0}))


if __name__ == "__main__":
    asyncio.run(load(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4])))
