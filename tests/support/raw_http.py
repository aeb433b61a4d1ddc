"""HTTP written by hand, on a bare socket."""

import re
import socket

BODY = b'{"candidates": ["a"]}'


def request(extra=b"", body=BODY, path=b"/select"):
    return b"POST %b HTTP/1.1\r\nHost: x\r\n%bContent-Length: %d\r\n\r\n%b" % (path, extra, len(body), body)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=30)


def statuses(raw):
    return [int(code) for code in re.findall(rb"HTTP/1.1 (\d+)", raw)]
