"""The errors that AdaPos raises on purpose. Their messages are written for users."""

from pydantic import ValidationError


class AdaPosError(Exception):
    """Something that the user can put right; shown without a traceback."""


class InputError(AdaPosError, ValueError):
    """A file, an argument or a request is wrong."""


def explain(error: ValidationError, most: int = 3) -> str:
    """Name the first faulty fields of a validation error, without repeating their values."""
    faults = []
    for fault in error.errors(include_input=False, include_url=False)[:most]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        cause = cause.removeprefix("Value error, ")
        faults.append(f"{field.removeprefix('.')}: {cause}" if field else cause)
    if error.error_count() > most:
        faults.append(f"and {error.error_count() - most} more")
    return "; ".join(faults)
