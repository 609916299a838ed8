"""The checkpoint: enough to resume a run and, once it has finished, to export it."""

import pickle
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from adapos.errors import InputError
from adapos.files import replacing
from adapos.model_file import ModelInfo
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.calibrated import Calibrated, Calibration
from adapos_training.placement import Placement
from adapos_training.preset import Preset

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    run: str  # a digest of the data, the settings and the seed
    sizes: dict[str, int]  # see `Preset.resized`
    blueprint: Blueprint
    placement: Placement
    weights: dict[str, Tensor]
    probe: Tensor  # [snapshots, antennas, taps, 2] real input, on which export checks its work
    loop: dict[str, Any] | None = None  # only while the run is unfinished
    calibration: Calibration | None = None  # this and `info` only once it has finished
    info: ModelInfo | None = None

    def finished(self) -> tuple[Calibration, ModelInfo]:
        if self.calibration is None or self.info is None:
            raise InputError("the checkpoint's run has not finished; repeat its train command to resume it")
        return self.calibration, self.info

    def model(self, preset: Preset) -> Calibrated:
        """The finished model, on the CPU. `preset` is the one that it was trained with."""
        network = preset.resized(**self.sizes).network(self.blueprint)
        try:
            network.load_state_dict(self.weights)
        except RuntimeError as error:
            raise InputError(f"the checkpoint's weights do not fit the preset {preset.name!r}") from error
        return Calibrated(network, self.finished()[0]).eval()

    def save(self, path: Path) -> None:
        """Write the file, for its owner alone: it holds where the devices went."""
        places = self.placement.places
        content = {
            **vars(self),
            "format_version": FORMAT_VERSION,
            "placement": {
                **asdict(self.placement),
                "places": None if places is None else torch.tensor(places),
            },
            "blueprint": self.blueprint.model_dump(),
            "calibration": self.calibration and self.calibration.model_dump(),
            "info": self.info and self.info.model_dump(),
        }
        with replacing(path, 0o600) as file:
            torch.save(content, file)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a checkpoint. It is plain data: reading one runs no code."""
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            version = content.pop("format_version")
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"cannot read the checkpoint {path}: {error.strerror}") from error
        except (
            pickle.UnpicklingError,
            OSError,
            RuntimeError,
            EOFError,
            LookupError,
            AttributeError,
        ) as error:
            raise InputError(f"{path} is not an adapos checkpoint, or is cut off or damaged") from error
        if version > FORMAT_VERSION:
            raise InputError(f"checkpoint {path}: its format {version} is newer than this release reads")
        places = content["placement"].pop("places")
        content["placement"] = Placement(
            places=None if places is None else places.numpy(), **content["placement"]
        )
        for key, kind in (("blueprint", Blueprint), ("calibration", Calibration), ("info", ModelInfo)):
            content[key] = content[key] and kind.model_validate(content[key])
        return cls(**content)
