"""The HTTP server behind `--http`: Prometheus metrics and health probes."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from streamreject.errors import StreamRejectError

Probe = Callable[[], str | None]  # what is wrong, or None if nothing is


def split_address(address: str) -> tuple[str, int]:
    """Read `port`, `host:port` or `[ipv6]:port`. A missing host means loopback."""
    try:
        parts = urlsplit(f"//{address}" if ":" in address else f"//:{address}")
        if parts.port and not parts.path:
            return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        pass
    raise StreamRejectError(f"--http: expected PORT or HOST:PORT (1 to 65535), got {address!r}")


class _Handler(WSGIRequestHandler):
    timeout = 10  # a silent client must not keep its thread

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: probes come every few seconds."""


class WebServer(ThreadingWSGIServer):
    """Serves `/metrics` and the probes from background threads until `close`."""

    def __init__(self, address: str, collector: Collector, probes: Mapping[str, Probe]) -> None:
        host, port = split_address(address)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise StreamRejectError(
                f"--http: cannot listen on {host} port {port}: {error.strerror}"
            ) from None
        registry = CollectorRegistry()
        registry.register(collector)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)
        self._probes = probes
        self.set_app(self._answer)
        threading.Thread(target=self.serve_forever, args=(0.1,), name="http", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Keep a client that hangs up or times out from putting a traceback in the log."""

    def _answer(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            page: Iterable[bytes] = self._metrics(request, respond)
            return page
        if path not in self._probes:
            status, text = "404 Not Found", "try " + ", ".join(["/metrics", *self._probes])
        elif problem := self._probes[path]():
            status, text = "503 Service Unavailable", problem
        else:
            status, text = "200 OK", "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]
