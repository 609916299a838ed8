"""The errors that AdaPos raises on purpose. Their messages are written for users."""

from pydantic import ValidationError

_CAUSES = {
    "extra_forbidden": "unknown key",
    "model_type": "expected an object",
    "tuple_type": "expected a list",
}
"""Where pydantic's own message speaks of Python and not of JSON."""


class AdaPosError(Exception):
    """Something that the user can put right; shown without a traceback."""


class InputError(AdaPosError, ValueError):
    """A file, an argument or a request is wrong."""


class LimitError(InputError):
    """A request is past a stated limit on size."""


class OverloadedError(AdaPosError):
    """A server has more work than it can answer in time. The same request may succeed a second later."""


class ServerError(AdaPosError):
    """A server cannot be reached, or refuses this client."""


def explain(error: ValidationError, most: int = 3) -> str:
    """Name the first faulty fields of a validation error, without repeating their values."""
    faults = []
    for fault in error.errors(include_input=False, include_url=False)[:most]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.80}" for part in fault["loc"])
        cause = _CAUSES.get(fault["type"], fault["msg"]).removeprefix("Value error, ")
        faults.append(f"{field.removeprefix('.')}: {cause}" if field else cause)
    if error.error_count() > most:
        faults.append(f"and {error.error_count() - most} more")
    return "; ".join(faults)
