"""MLServer, with inference in its own process and no metrics, access log or compression.

It listens for REST on the port that it is given, and for gRPC, its binary route, on the next argument.
"""

import asyncio
import sys

import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

from benchmarks.serving.peers.graph import Graph


class Model(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self.graph = Graph()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        position, radius95 = self.graph.run(*map(NumpyCodec.decode_input, payload.inputs))
        outputs = [
            NumpyCodec.encode_output("position", position),
            NumpyCodec.encode_output("radius95", radius95),
        ]
        return InferenceResponse(model_name=self.name, outputs=outputs)


async def serve(port: int, grpc_port: int, batch: int) -> None:
    settings = Settings(
        host="127.0.0.1",
        http_port=port,
        grpc_port=grpc_port,
        debug=False,
        parallel_workers=0,
        metrics_endpoint=None,
        gzip_enabled=False,
    )
    model = ModelSettings(name="adapos", implementation=Model, max_batch_size=batch, max_batch_time=0.002)
    await MLServer(settings).start([model])


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.run(serve(*map(int, sys.argv[1:])))
