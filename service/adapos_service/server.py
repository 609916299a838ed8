"""Runs the application on uvicorn."""

import gc
import logging
import re
import signal
import socket
from importlib.util import find_spec

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from adapos.errors import InputError
from adapos_service.app import App
from adapos_service.service import Service
from adapos_service.settings import Settings
from adapos_service.web.guard import Guard

log = logging.getLogger(__name__)

_DRAIN_S = 8  # within the 10 s after which container engines kill
_KEEP_ALIVE_S = 75  # longer than clients and proxies keep an idle connection, so that they close it first
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: h2c(?=\r\n)", re.IGNORECASE)


class _Http1(HttpToolsProtocol):
    """Declines the offer of HTTP/2 that Java's client makes by default, at which httptools drops the body."""

    def data_received(self, data: bytes | memoryview) -> None:
        data = bytes(data)
        at = data.find(b" h2c\r\n", 0, 1024)
        if at > 0 and data.startswith((b"POST /", b"GET /")) and at < data.find(b"\r\n\r\n"):
            data = _OFFER_OF_HTTP2.sub(b"", data, 1)
        super().data_received(data)


class Server(uvicorn.Server):
    """A server that is bound and loaded. `run` serves until a signal comes or `stop` is called."""

    def __init__(self, settings: Settings) -> None:
        try:
            found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
            family, _, _, _, address = min(found, key=lambda option: option[0])  # IPv4, if it has both
            guard = Guard(settings, str(address[0]))
            self.service = Service(settings)
            self._socket = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot listen on {settings.host} port {settings.port}: {error}") from error
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if family == socket.AF_INET6 else f"http://{host}:{port}"
        self.local_url = self.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        self.app = App(self.service, guard)
        config = uvicorn.Config(
            self.app,
            # "auto" would prefer zttp and zuvloop, which are experimental, wherever they are installed.
            http=_Http1,
            loop="uvloop" if find_spec("uvloop") else "asyncio",
            ws="none",
            lifespan="on",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_DRAIN_S,
        )
        super().__init__(config)

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        super().run([self._socket])

    def stop(self) -> None:
        """Begin to drain. Any thread may call this."""
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self.service.drain()
        await super().shutdown(sockets)

    def run_as_process(self) -> None:
        """Serve as this process's one job, and return after SIGTERM or Ctrl-C once all is answered."""
        locator = self.service.pipeline.locator
        log.info("serving %s at %s", f"model {locator.id}" if locator else "a site with no model", self.url)
        for number in (signal.SIGINT, signal.SIGTERM):
            # uvicorn raises the signal again after it has drained, which would end the process as a failure.
            signal.signal(number, lambda *_: self.stop())
        gc.freeze()  # spares each full collection the modules and the model
        self.run()
