"""Who may ask: the checks on `Host`, `Origin` and the API key.

Without a key, being on this machine is the only credential, and the user's browser has it. So a page of
another site must not be able to post here (`Origin`), nor to read by pointing its own name at this address
(`Host`).
"""

import hmac
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from adapos.errors import InputError
from adapos_service.settings import Settings
from adapos_service.web.replies import RefusedError

OPEN_PATHS = frozenset({"/", "/docs", "/openapi.json", "/healthz", "/readyz"})
OPEN_FOLDER = "/static/"
"""Pages and probes, which hold no data and need no key."""


class Guard:
    """The checks for a server that is bound to `address`."""

    def __init__(self, settings: Settings, address: str) -> None:
        local = ip_address(address).is_loopback
        key = settings.api_key
        if not local and not key:
            raise InputError(
                f"--host {settings.host} is open to other machines, so it needs a key: set ADAPOS_API_KEY"
            )
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise InputError("--api-key: expected printable ASCII with no space at either end")
        self._key = key.encode() if key else None
        self._allowed = {_hostname(name.encode()) for name in settings.allow_host} - {""}
        self._own = {"localhost", settings.host.lower(), *self._allowed}
        # Other machines know this one by names that it cannot guess, and they need the key anyway.
        self._any_name = not local and not self._allowed

    def check(self, path: str, headers: Mapping[bytes, bytes]) -> None:
        """Raise `RefusedError` unless the request may go on."""
        host = headers.get(b"host", b"")
        if not (self._any_name or _is_address(host) or _hostname(host) in self._own):
            raise RefusedError(403, "Host: this is not a name of this server; add it with --allow-host")
        if (origin := headers.get(b"origin")) is not None:
            source = origin.partition(b"://")[2]
            if source.lower() != host.lower() and _hostname(source) not in self._allowed:
                raise RefusedError(403, "Origin: pages of other sites may not use this server")
        if path in OPEN_PATHS or path.startswith(OPEN_FOLDER):
            return
        # An image or a frame has no Origin.
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            raise RefusedError(403, "Sec-Fetch-Site: pages of other sites may not use this server")
        if self._key is not None:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(key.strip(), self._key):
                raise RefusedError(401, "Authorization: expected Bearer and this server's API key")


@lru_cache(64)
def _hostname(host: bytes) -> str:
    try:
        return urlsplit(f"//{host.decode()}").hostname or ""
    except ValueError:
        return ""


@lru_cache(64)
def _is_address(host: bytes) -> bool:
    """A page can borrow only a name, never an address."""
    try:
        ip_address(_hostname(host))
    except ValueError:
        return False
    return True
