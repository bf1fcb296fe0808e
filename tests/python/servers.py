"""Real servers on loopback."""

import hashlib
import json
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        self.end_headers()
        if self.command != "HEAD":
            self.server.bytes_sent.append(len(body))
            self.wfile.write(body)
        self.close_connection = length is not None

    def do_GET(self):
        server = self.server
        self.key = unquote(urlsplit(self.path).path).lstrip("/")
        server.requests.append((self.key, self.path, self.headers, self.client_address))
        if server.intercept(self):
            return
        path = server.root / self.key
        if not path.is_file():
            return self.reply(404)
        body = path.read_bytes()
        headers = {"ETag": f'"{hashlib.md5(body).hexdigest()}"'} if server.sends_tags else {}
        if self.headers.get("If-Match") not in (None, headers.get("ETag")):
            return self.reply(412)
        if "Range" not in self.headers or not server.heeds_ranges:
            return self.reply(200, body, headers)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(body) - int(last))
        stop = min(len(body), int(last) + 1) if first else len(body)
        if start >= stop:
            return self.reply(416)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(body)}"
        self.reply(206, body[start:stop], headers)

    def do_HEAD(self):
        self.do_GET()


class FileServer(ThreadingHTTPServer):
    """Serves a folder. `intercept(handler)` may answer in its place, and then returns True."""

    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.bytes_sent = []
        self.heeds_ranges = self.sends_tags = True
        self.intercept = lambda handler: False

    def handle_error(self, request, address):
        """A client that has had an error drops its other connections."""

    def keys(self, part):
        return [key for key, *_ in self.requests if part in key]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class S3Server:
    """SeaweedFS, with the bucket "private" and the publicly readable bucket "public"."""

    KEY = "testkey"
    SECRET = "test-secret-value"

    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        credentials = [{"accessKey": self.KEY, "secretKey": self.SECRET}]
        identities = [
            {"name": "owner", "credentials": credentials, "actions": ["Admin"]},
            {"name": "anonymous", "actions": ["Read:public", "List:public"]},
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [
            f"{part}.port{grpc}"
            for part in ("master", "volume", "filer", "s3")
            for grpc in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."]
        command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-master.raftHashicorp"]
        command += [f"-{name}={port}" for name, port in ports.items()]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        self.filer = f"http://127.0.0.1:{ports['filer.port']}"
        for _ in range(600):
            if self.is_ready():
                return self
            time.sleep(0.1)
        self.__exit__()
        raise TimeoutError((self.folder / "log").read_text())

    def is_ready(self):
        try:
            for bucket in ("private", "public"):
                self.put(f"{bucket}/ready", b"yes")
            return urllib.request.urlopen(f"{self.url}/public/ready", timeout=5).read() == b"yes"
        except OSError:
            return False

    def put(self, key, body):
        """Stores an object by a way that does not pass through ixform."""
        request = urllib.request.Request(f"{self.filer}/buckets/{quote(key)}", body, method="PUT")
        urllib.request.urlopen(request, timeout=5).close()

    def upload(self, folder, prefix):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
