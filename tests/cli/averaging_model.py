"""A model file whose answers can be worked out by hand, and a way to run the real command line."""

import sys
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import onnx
import onnx.parser

from adapos.model_file import METADATA_KEY, ModelInfo
from adapos_cli.main import main

# The position is the mean of the links' first taps, read as x + jy, and radius95 is 1 / sqrt(links).
# A position beyond 1000 is novel.
GRAPH = """
<ir_version: 9, opset_import: ["" : 18]>
averaging (float[B, L, T, 2] cir, int64[B, L] antenna)
    => (float[B, 2] position, float[B, 2, 2] covariance, float[B] radius95, float[B] novelty,
        float[B, L] suspicion)
<int64 zero = {0}, int64[1] second = {1}, int64[2] last_two = {1, 2}, float far = {1000},
 float[2, 2] identity = {1, 0, 0, 1}>
{
    first = Gather<axis = 2>(cir, zero)
    present = GreaterOrEqual(antenna, zero)
    weight = Cast<to = 1>(present)
    links = ReduceSum(weight, second)
    total = ReduceSum<keepdims = 0>(first, second)
    position = Div(total, links)
    count = Squeeze(links, second)
    variance = Reciprocal(count)
    radius95 = Sqrt(variance)
    column = Unsqueeze(variance, last_two)
    covariance = Mul(column, identity)
    furthest = ReduceMax<keepdims = 0>(position, second)
    novelty = Div(furthest, far)
    suspicion = Sub(weight, weight)
}
"""


def write_model(path, site, frame="site"):
    model = onnx.parser.parse_model(GRAPH)
    info = ModelInfo(site=site, frame=frame, extent=(0, 0, 1, 1), preset="default", learned_from=("labels",))
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    onnx.save(model, path)
    return path


def saying(points, antennas):
    """cir [snapshots, antennas, 1] in which every link says `points` [snapshots, 2]."""
    return np.repeat((points[:, 0] + 1j * points[:, 1])[:, None, None], antennas, 1)


class Ended(NamedTuple):
    error: str | None
    out: str


def run_adapos(capture, *arguments):
    """Run `adapos` as a shell would. An exception that would show as a traceback fails the test."""
    capture.readouterr()
    status = None
    with patch.object(sys, "argv", ["adapos", *map(str, arguments)]):
        try:
            main()
        except SystemExit as end:
            status = end.code
    out, err = capture.readouterr()
    return Ended(f"{status} {err}" if status else None, out)
