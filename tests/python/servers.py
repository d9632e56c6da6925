"""Servers on the loopback interface: S3 by moto, a folder over HTTP, and a faulty proxy."""

import http.client
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

KEYS = {"access_key_id": "AKIALOOPBACKONLY", "secret_access_key": "never-to-be-shown"}
MOTO = """
import logging, sys
from moto.server import ThreadedMotoServer
logging.disable()
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


@contextmanager
def moto():
    """Gives the port of an S3 server."""
    line = [sys.executable, "-c", MOTO]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


class Server(ThreadingHTTPServer):
    """Answers from a port behind it, or else from the working directory.

    `fault` gets each request, and may give a reply of its own: a status, headers and a body.
    """

    request_queue_size = 256

    def __init__(self, port=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.behind, self.requests, self.sent = port, [], []
        self.fault, self.delay, self.cuts = lambda request: None, 0, 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """A client that hangs up is no news."""

    def forward(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self.behind)
        connection.request(request.method, request.target, request.body, dict(request.headers))
        reply = connection.getresponse()
        found = reply.status, dict(reply.getheaders()), reply.read()
        connection.close()
        return found


def serve_file(request):
    path = Path(request.path.lstrip("/"))
    if not path.is_file():
        return 404, {}, b""
    status = path.stat()
    size, headers = status.st_size, {"ETag": f'"{status.st_mtime_ns}"'}
    asked = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("Range", ""))
    if not asked:
        return 200, headers, path.read_bytes()
    first, last = asked.groups()
    start = int(first) if first else max(size - int(last), 0)
    end = min(int(last) + 1, size) if first and last else size
    if start >= size:
        return 416, {}, b""
    with path.open("rb") as file:
        file.seek(start)
        body = file.read(end - start)
    return 206, headers | {"Content-Range": f"bytes {start}-{end - 1}/{size}"}, body


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        server, url = self.server, urlsplit(self.path)
        request = SimpleNamespace(
            method=self.command,
            target=self.path,
            path=unquote(url.path),
            query=url.query,
            headers=self.headers,
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        server.requests.append(request)
        time.sleep(server.delay)
        usual = server.forward if server.behind else serve_file
        status, headers, body = server.fault(request) or usual(request)
        self.send_response_only(status)
        length = headers.get("Content-Length", len(body))
        for name, value in (headers | {"Content-Length": length}).items():
            if name.lower() not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.end_headers()
        if server.cuts and len(body) > 20_000:
            server.cuts, self.close_connection = server.cuts - 1, True
            body = body[: len(body) // 2]
        if self.command != "HEAD":
            server.sent.append(len(body))
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer
