"""What a model's one `.onnx` file holds besides its weights.

The graph's inputs are `cir` float32 [batch, links, taps, 2] on the shared time axis, and `antenna` int64
[batch, links] with -1 for padding. Its outputs are `position` [batch, 2], `covariance` [batch, 2, 2],
`radius95` [batch], `novelty` [batch], which is above 1 for a snapshot unlike the training data, and
`suspicion` [batch, links], from 0 to 1, above a half for a link that seems to disagree with the others.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import NonNegativeInt, ValidationError

from adapos.errors import InputError, explain
from adapos.site import Description, Site
from adapos.taps import TapWindow

Frame = Literal["site", "chart"]
Source = Literal["labels", "geometry", "time", "channels", "an older model"]

FORMAT_VERSION = 1
METADATA_KEY = "adapos"
INPUTS = ("cir", "antenna")
OUTPUTS = ("position", "covariance", "radius95", "novelty", "suspicion")
EMBEDDED_MODEL = Path(__file__).with_name("demo.onnx")


class Accuracy(Description):
    """The error on stretches of the training recording that were held out, in the frame's units."""

    against: Literal["labels", "estimates"]  # without labels, training's own estimates stand in
    snapshots: int
    mean_by_antennas: dict[int, float]


class ModelInfo(Description):
    """A model's metadata."""

    format_version: int = FORMAT_VERSION
    site: Site
    frame: Frame
    chart_id: str | None = None  # two charts have the same coordinates only if this is the same
    extent: tuple[float, float, float, float]  # least x, least y, most x, most y of the training places
    needs_delay: bool = False  # trained with `delay_s`, so every link must bring one
    spare_taps: NonNegativeInt = 0
    unheard: tuple[str, ...] = ()  # antennas of which training had next to nothing; the graph ignores them
    place_error: float = 0.0  # how far the training places may be off: one deviation along one axis
    preset: str
    learned_from: tuple[Source, ...]
    accuracy: Accuracy | None = None
    checks: dict[str, float] = {}  # noqa: RUF012 - what training could verify without labels

    @cached_property
    def window(self) -> TapWindow:
        return TapWindow(self.site, self.spare_taps)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read metadata, and refuse what a newer release wrote."""
        try:
            fields = json.loads(text)
            if (version := fields["format_version"]) > FORMAT_VERSION:
                raise InputError(f"its format {version} is newer than this release reads; upgrade adapos")
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"its metadata is damaged: {explain(error)}") from error
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError("its metadata is damaged") from error
