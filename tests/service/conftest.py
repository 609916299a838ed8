import pytest

from tests.cli.averaging_model import write_model
from tests.service.serving import SITE, serving


@pytest.fixture(scope="session")
def averaging(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "averaging.onnx", SITE)


@pytest.fixture(scope="session")
def http(averaging):
    """A shared server of the averaging model, with small limits."""
    with serving(model=averaging, max_body_mb=0.2, max_batch=300, max_listeners=2) as client:
        yield client


@pytest.fixture(scope="session")
def demo_http():
    """A shared server of the embedded model."""
    with serving() as client:
        yield client
