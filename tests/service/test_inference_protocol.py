"""The Open Inference Protocol, with Triton's own client."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.service.serving import INFER

CIR = np.zeros((3, 2, 2, 2), np.float32)
CIR[:, :, 0] = [[[1, 2], [3, 4]], [[5, 6], [np.nan, 9]], [[0, 0], [0, 0]]]
ANTENNA = np.array([[3, 0], [2, -1], [-1, -1]])


@pytest.fixture
def client(http):
    with triton.InferenceServerClient(http.server.url.removeprefix("http://")) as client:
        yield client


def inputs(binary=True, **arrays):
    tensors = []
    for name, array in {"cir": CIR, "antenna": ANTENNA, **arrays}.items():
        tensors.append(triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
        tensors[-1].set_data_from_numpy(array, binary_data=binary)
    return tensors


def test_probes_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("adapos")
    assert client.is_model_ready("adapos", "1")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    cir = client.get_model_metadata("adapos")["inputs"][0]
    assert cir == {"name": "cir", "datatype": "FP32", "shape": [-1, -1, 2, 2]}


def test_a_request_that_names_no_output_gets_all_that_the_metadata_lists(client):
    listed, given = client.get_model_metadata("adapos"), client.infer("adapos", inputs(True)).get_response()
    assert [each["name"] for each in given["outputs"]] == [each["name"] for each in listed["outputs"]]


@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False, None])
def test_tensors_in_either_form(client, binary_in, binary_out):
    names = ("position", "radius95", "status")
    outputs = (
        None if binary_out is None else [triton.InferRequestedOutput(name, binary_out) for name in names]
    )
    result = client.infer("adapos", inputs(binary_in), outputs=outputs, request_id="r1")
    np.testing.assert_array_equal(result.as_numpy("position"), [[2, 3], [5, 6], [np.nan, np.nan]])
    np.testing.assert_allclose(result.as_numpy("radius95"), [0.5**0.5, 1, np.nan], 1e-6)
    assert result.as_numpy("status").astype(str).tolist() == ["degraded", "degraded", "no_fix"]
    assert result.get_response()["id"] == "r1"


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_compression_a_version_and_a_timeout(client, compression):
    result = client.infer("adapos", inputs(), "1", timeout=10**6, request_compression_algorithm=compression)
    assert result.as_numpy("position")[0].tolist() == [2, 3]


def test_a_device_gets_a_track_and_a_place_in_positions(client, http):
    who = {"device": np.array(["tensör", "", ""], object), "time_s": np.array([1.79e9, np.nan, 3])}
    outputs = [triton.InferRequestedOutput(name) for name in ("track", "covariance")]
    result = client.infer("adapos", inputs(**who, delay_s=np.zeros((3, 2), np.float32)), outputs=outputs)
    assert result.as_numpy("track")[0, :4].tolist() == [2, 3, 0, 0]
    assert np.isnan(result.as_numpy("track")[1:]).all()
    assert result.as_numpy("covariance")[1].tolist() == [[1, 0], [0, 1]]
    latest = {each["device"]: each for each in http.get("/v1/positions").json()["positions"]}
    assert latest["tensör"]["time_s"] == 1.79e9


def test_a_batch_that_runs_in_pieces_and_an_index_outside_the_site(client):
    cir = np.ones((300, 2, 2, 2), np.float32) * np.arange(1, 301, dtype=np.float32)[:, None, None, None]
    cir[:, 1] = 999
    antenna = np.stack([np.arange(300) % 4, np.resize([4, -2, 2**62], 300)], 1)
    position = client.infer("adapos", inputs(cir=cir, antenna=antenna)).as_numpy("position")
    assert position[:, 0].tolist() == list(range(1, 301))


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"cir": CIR[:, :, :1]}, {}, "422.*cir: expected the shape"),
        ({"antenna": ANTENNA[:2]}, {}, "422.*antenna: expected the shape"),
        ({"antenna": np.array([[0, 1], [2, 2], [0, 1]])}, {}, r"422.*antenna\[1\].*twice"),
        ({"antenna": np.array([[0, 1], [0, 1], [-1, 7]])}, {}, r"422.*antenna\[2\].*no index"),
        ({"time_s": np.zeros(3, np.float32)}, {}, "422.*time_s.*FP64"),
        ({"time_s": np.full(3, np.inf)}, {}, "422.*time_s"),
        ({"device": np.array([b"\xff", b"", b""], object)}, {}, "422.*device"),
        ({"gain": np.zeros(3)}, {}, "422.*gain"),
        ({}, {"sequence_id": 5}, "422.*sequence_id"),
        ({}, {"outputs": [triton.InferRequestedOutput("speed")]}, "422.*speed"),
        ({}, {"model_version": "2"}, "404"),
        ({"cir": np.ones((301, 1, 2, 2), np.float32), "antenna": np.zeros((301, 1), int)}, {}, "413.*300"),
    ],
)
def test_refusals_reach_the_client_as_messages(client, arrays, options, message):
    with pytest.raises(InferenceServerException, match=message):
        client.infer("adapos", inputs(**arrays), **options)


def test_nested_data_must_match_its_shape(http):
    def post(data):
        cir = {"name": "cir", "datatype": "FP32", "shape": [1, 1, 2, 2], "data": data}
        antenna = {"name": "antenna", "datatype": "INT64", "shape": [1, 1], "data": [[0]]}
        return http.post(INFER, json={"inputs": [cir, antenna]})

    assert post([[[[1, 2], [0, 0]]]]).json()["outputs"][0]["data"] == [1, 2]
    for wrong in ([[[[1, 2, 0], [0]]]], [1, 2, 0], [1, 2, 0, "0"], [[1], 2, 3, 4]):
        assert post(wrong).json()["error"].startswith("cir:")


@pytest.mark.parametrize("damage", ["short", "long", "0", "-1", "x", "99999"])
def test_the_blocks_must_use_up_the_body_exactly(http, damage):
    body, length = triton.InferenceServerClient.generate_request_body(inputs())
    body = {"short": body[:-1], "long": body + b"\0"}.get(damage, body)
    stated = str(length) if damage in ("short", "long") else damage
    response = http.post(INFER, content=body, headers={"inference-header-content-length": stated})
    assert response.status_code == 422
