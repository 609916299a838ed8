"""Training runs in bfloat16 where the hardware makes that quick."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    if device.type == "cuda":
        quick = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        quick = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=quick)
