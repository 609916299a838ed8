"""Radio positioning from whichever antennas work right now."""

import os

# ONNX Runtime reports its use to its maker, unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from adapos.client import Client
from adapos.errors import AdaPosError, InputError, OverloadedError, ServerError
from adapos.fix import Fix
from adapos.locator import Locator
from adapos.recording import Recording
from adapos.site import Antenna, Site

__all__ = [
    "AdaPosError",
    "Antenna",
    "Client",
    "Fix",
    "InputError",
    "Locator",
    "OverloadedError",
    "Recording",
    "ServerError",
    "Site",
]
