"""The listening socket. The supervisor holds it, so connections wait while gunicorn is started again."""

import errno
import ipaddress
import socket
import time

from rankvane.errors import CommandError

# Workers whose master was killed take a moment to notice and let go of the port.
ORPHAN_WAIT_S = 3


def listen(host: str, port: int, has_api_key: bool, wait_s: float) -> socket.socket:
    """Open the listening socket, waiting up to `wait_s` for the port to be free."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError):
        raise CommandError(f"The host {host!r} is not known. Pass an address of this machine as --host.") from None
    if not (has_api_key or ipaddress.ip_address(address[0]).is_loopback):
        raise CommandError(f"Listening on {host} needs an API key. Set RANKVANE_API_KEY, or leave out --host.")
    deadline = time.monotonic() + wait_s
    while True:
        try:
            return socket.create_server(address, family=family, backlog=2048)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise CommandError(
                    f"Cannot listen on {host}:{port}. Pass another --host or --port. ({error})"
                ) from None
            if time.monotonic() >= deadline:
                raise CommandError(f"Port {port} is in use. Stop what is using it, or pass --port.") from None
            time.sleep(0.1)


def url_of(listener: socket.socket) -> str:
    """Return an address at which this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
