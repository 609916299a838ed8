"""Adds to FastAPI's OpenAPI document what it cannot see: the routes that read their own bodies."""

from typing import Any

import msgspec
import numpy as np
from fastapi import FastAPI

from adapos.fix import Fix
from adapos.site import Site
from adapos_service.web import inference
from adapos_service.web.guard import OPEN_PATHS
from adapos_service.web.locating import HANDLERS, BatchResponse, ReportResponse
from adapos_service.web.messages import BatchRequest, LocateRequest, ReportRequest
from adapos_service.web.replies import Failure
from adapos_service.web.tensors import InferRequest, InferResponse

_REFUSALS = {
    "401": "The API key is missing or wrong.",
    "403": "The Host or the Origin is not this server's.",
    "413": "The request is past a limit.",
    "422": "The request is wrong as a whole.",
    "429": "Overloaded; see Retry-After.",
}
_REF = "#/components/schemas/{name}"
_FAILURE = {"$ref": _REF.format(name=Failure.__name__)}


def complete_openapi(app: FastAPI, site: Site) -> dict[str, Any]:
    """The whole document, with examples that this site's server answers."""
    document = FastAPI.openapi(app)
    length = site.length(site.default_domain)
    pulse = np.eye(1, length, length // 4)[0].tolist()
    snapshot = {"links": [{"antenna": site.ids[0], "re": pulse, "im": pulse, "delay_s": 0}]}
    tensors = [
        {"name": "cir", "datatype": "FP32", "shape": [1, 1, length, 2], "data": np.repeat(pulse, 2).tolist()},
        {"name": "antenna", "datatype": "INT64", "shape": [1, 1], "data": [0]},
        {"name": "delay_s", "datatype": "FP32", "shape": [1, 1], "data": [0]},
    ]
    for path, tag, request, response, example in (
        ("/v1/locate", "locate", LocateRequest, Fix, snapshot),
        ("/v1/locate/batch", "locate", BatchRequest, BatchResponse, {"snapshots": [snapshot]}),
        ("/v1/reports", "locate", ReportRequest, ReportResponse, {"device": "agv-7", "burst": 1, **snapshot}),
        (
            f"{inference.MODEL_PATHS[0]}/infer",
            "inference protocol",
            InferRequest,
            InferResponse,
            {"inputs": tensors},
        ),
    ):
        (body, answer, _), schemas = msgspec.json.schema_components(
            [request, response, Failure], ref_template=_REF
        )
        document["components"]["schemas"].update(schemas)
        refusals = {code: {"description": why} for code, why in _REFUSALS.items()}
        operation = {
            "tags": [tag],
            "operationId": HANDLERS[path].__name__,
            "summary": HANDLERS[path].__doc__,
            "requestBody": {"required": True, **_json(body, example=example)},
            "responses": {"200": {"description": "Answered.", **_json(answer)}, **refusals},
        }
        document["paths"][path] = {"post": operation}
    infer = document["paths"][f"{inference.MODEL_PATHS[0]}/infer"]["post"]
    infer["responses"]["200"]["content"]["application/octet-stream"] = {}  # JSON, then binary tensors

    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in document["paths"].keys() - OPEN_PATHS:
        for operation in document["paths"][path].values():
            operation["security"] = [{"key": []}, {}]  # needed only if the server has a key
            for code, described in operation["responses"].items():
                if code != "200":
                    described.update(_json(_FAILURE))
    for unused in ("HTTPValidationError", "ValidationError"):  # FastAPI's own form of an error
        document["components"]["schemas"].pop(unused, None)
    return document


def _json(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema, **more}}}
