"""The named arrays of a NumPy, MATLAB or HDF5 file, each with the axes that its own program shows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapos.errors import InputError

Variables = dict[str, NDArray[Any]]

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
_COMPLEX_FIELDS = (("real", "imag"), ("re", "im"), ("r", "i"))
_MOST_LISTED = 12


def read_variables(path: Path) -> Variables:
    """Groups, structs and compound types are unpacked, under names such as `run/csi`."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if suffix not in (".npy", ".npz", ".mat", *_HDF5_SUFFIXES):
        raise InputError(f"expected a name that ends in .npy, .npz, .mat, .h5 or .hdf5, not {path.name}")
    try:
        return dict(_read(path, suffix))
    except ImportError:
        raise
    except MemoryError as error:
        raise InputError("it does not fit in memory") from error
    except Exception as error:  # the readers share no base class
        if "Python objects" in str(error) or "Object arrays" in str(error):
            raise InputError(
                "it holds Python objects; save plain numbers, or text with .astype(str)"
            ) from error
        raise InputError(f"it is not a {suffix} file, or is cut off or damaged") from error


def listed(variables: Variables) -> str:
    """The names and shapes, for a message."""
    shown = [f"{name} {list(array.shape)}" for name, array in variables.items()]
    return ", ".join(shown[:_MOST_LISTED]) + (", ..." if len(shown) > _MOST_LISTED else "") or "nothing"


def as_names(array: NDArray[Any]) -> list[str]:
    """Ids as text. MATLAB pads text with spaces, and stores whole numbers as floats."""
    names = []
    for item in array.ravel().tolist():
        if isinstance(item, bytes):
            item = item.decode(errors="replace")
        names.append(str(int(item) if isinstance(item, float) and item.is_integer() else item).rstrip())
    return names


def _read(path: Path, suffix: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each format's library is loaded only for that format: they take longer than most files do."""
    if suffix == ".npy":
        yield from _unpacked(path.stem, np.load(path, mmap_mode="r"))
    elif suffix == ".npz":
        with np.load(path) as archive:
            yield from _unpacked("", archive)
    elif suffix == ".mat":
        from pymatreader import read_mat

        yield from _unpacked("", read_mat(path))
    else:
        import h5py

        with h5py.File(path, "r") as file:
            yield from _unpacked("", file)


def _unpacked(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if not key.startswith("__"):  # a MATLAB file's header
                yield from _unpacked(f"{name}/{key}".removeprefix("/"), inner)
        return
    try:
        array = np.asarray(value)
    except ValueError:  # a cell array whose cells differ in shape
        array = np.empty(len(value), object)
    fields = array.dtype.names or ()
    if fields in _COMPLEX_FIELDS:
        yield name, array[fields[0]] + np.complex64(1j) * array[fields[1]]
    elif fields:
        yield from _unpacked(name, {field: array[field] for field in fields})
    else:
        yield name, array
