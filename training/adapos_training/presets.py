"""The presets that the commands know by name."""

from adapos.errors import InputError
from adapos_training.default import DEFAULT
from adapos_training.paper import PAPER
from adapos_training.preset import Preset

PRESETS = {preset.name: preset for preset in (DEFAULT, PAPER)}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"preset: {name!r} is not one of {', '.join(PRESETS)}")
    return PRESETS[name]
