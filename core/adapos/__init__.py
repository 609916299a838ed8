"""Radio positioning from whichever antennas work right now."""

from adapos.errors import AdaPosError, InputError
from adapos.fix import Fix
from adapos.locator import Locator
from adapos.recording import Recording
from adapos.site import Antenna, Site

__all__ = ["AdaPosError", "Antenna", "Fix", "InputError", "Locator", "Recording", "Site"]
