"""Where training trades precision for speed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16, if the hardware makes that quick."""
    if device.type == "cuda":
        quick = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        quick = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=quick)


@contextmanager
def without_denormals() -> Iterator[None]:
    """Vanishing probabilities would slow every step. The setting is the whole thread's, so it is put back."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
