"""What a server is told at start, and the limits that it keeps. Quick to import, for `--help`."""

from dataclasses import dataclass, field
from pathlib import Path

MB = 1_000_000

MAX_LINKS = 1024
"""Links in one snapshot."""

MAX_VALUES = 2**23
"""Complex values in one request, with every link counted at the site's length."""

MAX_DEVICE_CHARACTERS = 128


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is an option of `adapos serve`, whose help explains it."""

    model: Path | None = None
    site: Path | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    allow_host: tuple[str, ...] = ()
    record: Path | None = None
    record_max_mb: float = 2000.0
    record_keep_newest: bool = False
    disable: tuple[str, ...] = ()
    record_disabled: bool = False
    gather_wait_s: float = 0.25
    gather_window_s: float = 0.05
    max_body_mb: float = 16.0
    max_batch: int = 1024
    max_queue: int = 2048
    deadline_s: float = 1.0
    max_devices: int = 10_000
    max_listeners: int = 32
    threads: int = 1
