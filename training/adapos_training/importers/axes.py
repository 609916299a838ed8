"""From an array in its owner's order of axes to [snapshots, antennas, values]."""

from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adapos.errors import InputError
from adapos.site import Domain

_ORDER = ("snapshot", "array", "antenna", "tap", "subcarrier", "part")
_LINK_AXES = _ORDER[:3]
_SINGLE = "1"


@dataclass(frozen=True)
class Axes:
    """The names and lengths of an array's axes, less those that only have length one."""

    names: tuple[str, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, text: str | None, shape: tuple[int, ...]) -> Self:
        """`text` is a list such as "tap,antenna,snapshot". Axes that share a name merge, the last fastest."""
        if text is None:
            raise InputError(
                f"its values have the shape {list(shape)}. Say what the axes are, as in "
                f"--axes snapshot,antenna,tap. The names are {', '.join(_ORDER)}"
            )
        words = [word.removesuffix("s") for word in text.lower().replace(",", " ").split()]
        if unknown := [word for word in words if word not in (*_ORDER, _SINGLE)]:
            raise InputError(f"--axes: {unknown[0]!r} is none of {', '.join(_ORDER)} and {_SINGLE}")
        names = tuple(word for word in words if word != _SINGLE)
        if "snapshot" not in names or names.count("tap") + names.count("subcarrier") != 1:
            raise InputError("--axes: expected a snapshot axis, and one axis of either tap or subcarrier")
        if len(words) == len(shape):
            sizes = tuple(size for word, size in zip(words, shape, strict=True) if word != _SINGLE)
        else:
            sizes = _squeezed(shape)
        if len(sizes) != len(names) or prod(sizes) != prod(shape):
            raise InputError(f"--axes: {text} does not fit the shape {list(shape)}")
        if not prod(shape):
            raise InputError(f"its values are empty, with the shape {list(shape)}")
        axes = cls(names, sizes)
        if "part" in names and axes.size("part") != 2:
            raise InputError(f"--axes: part is real and imaginary, so 2 long, but it is {axes.size('part')}")
        return axes

    @property
    def domain(self) -> Domain:
        return "cir" if "tap" in self.names else "cfr"

    @property
    def links(self) -> tuple[int, int]:
        """Snapshots, and antennas of all arrays together."""
        return self.size("snapshot"), self.size("array") * self.size("antenna")

    def size(self, name: str) -> int:
        return prod(size for own, size in zip(self.names, self.shape, strict=True) if own == name)

    def arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        """[snapshots, antennas, taps or subcarriers], and a last axis of 2 if there is a `part` axis."""
        parts = (2,) if "part" in self.names else ()
        return _transposed(values.reshape(self.shape), self.names).reshape(*self.links, -1, *parts)

    def by_link(self, option: str, array: NDArray[Any]) -> NDArray[Any]:
        """[snapshots, antennas] from an array with one value a link."""
        own = [(name, size) for name, size in zip(self.names, self.shape, strict=True) if name in _LINK_AXES]
        names, shape = zip(*own, strict=True)
        if _squeezed(array.shape) == _squeezed(shape):
            return _transposed(array.reshape(shape), names).reshape(self.links)
        if array.shape in (self.links, self.links[::-1]):
            return array if array.shape == self.links else array.T
        raise InputError(f"{option}: expected one value a link, {list(shape)}, got {list(array.shape)}")

    def by_snapshot(self, option: str, array: NDArray[Any], widths: tuple[int, ...] = ()) -> NDArray[Any]:
        """[snapshots], or [snapshots, one of `widths`], from rows or columns."""
        count, shape = self.links[0], _squeezed(array.shape)
        if not widths and shape == _squeezed((count,)):
            return array.reshape(count)
        for width in widths:
            if shape == _squeezed((count, width)):
                return array.reshape(count, width)
            if shape == (width, count):
                return array.reshape(shape).T
        expected = " or ".join(str([count, width]) for width in widths) or [count]
        raise InputError(
            f"{option}: --axes makes it {count} snapshots, so expected {expected}, got {list(array.shape)}"
        )


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _transposed(array: NDArray[Any], names: tuple[str, ...]) -> NDArray[Any]:
    return array.transpose(np.argsort([_ORDER.index(name) for name in names], kind="stable"))
