"""A folder on loopback, served as by a distant bucket: each reply waits, and all share a link."""

import multiprocessing
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROUND_TRIP_SECONDS = 0.02
BYTES_PER_SECOND = 100e6


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.link = threading.Lock()
        self.busy_until = 0.0

    def wait_for_link(self, size: int) -> None:
        with self.link:
            start = max(self.busy_until, time.monotonic() + ROUND_TRIP_SECONDS)
            self.busy_until = done = start + size / BYTES_PER_SECOND
        time.sleep(max(0, done - time.monotonic()))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        path = self.server.folder / self.path.lstrip("/")
        status, body, headers = 404, b"", {"Content-Length": "0"}
        if path.is_file():
            size = path.stat().st_size
            status, start, stop = 200, 0, size
            headers = {"ETag": f'"{path.stat().st_mtime_ns}"', "Accept-Ranges": "bytes"}
            if asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", "")):
                status = 206
                start = int(asked[1]) if asked[1] else max(0, size - int(asked[2]))
                stop = min(size, int(asked[2]) + 1) if asked[1] and asked[2] else size
                headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
            headers["Content-Length"] = str(stop - start)
            if self.command == "GET":
                with path.open("rb") as file:
                    body = os.pread(file.fileno(), stop - start, start)
        self.server.wait_for_link(len(body))
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Gives the URL. The server has a process of its own, so that it does not share the GIL."""
    with Server(folder) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            process.terminate()
