"""Radio positioning from whichever antennas work right now."""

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
