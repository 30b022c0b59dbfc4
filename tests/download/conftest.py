"""A stand-in for Zenodo and GitHub on loopback."""

import hashlib
import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dcase_asd.data.download import GITHUB_VARIABLE, ZENODO_VARIABLE
from dcase_asd.support.progress import Progress


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.removesuffix("?download=1")
        name = path.rsplit("/", 1)[-1]
        self.server.requests.append((name, self.headers["Range"]))
        faults = self.server.faults[name].pop(0).split() if self.server.faults[name] else []
        content, status, headers = self.server.files.get(path), 200, {}
        if "throttle" in faults:
            content, status, headers = b"", 429, {"Retry-After": "17"}
        elif "fail" in faults:
            content, status = b"", 503
        elif content is None:
            content, status = b"", 404
        elif self.headers["Range"] and "ignore-range" not in faults:
            start = int(re.fullmatch(r"bytes=(\d+)-", self.headers["Range"])[1])
            headers = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
            content, status = content[start:], 206
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(key, value)
        self.end_headers()
        if "corrupt" in faults:
            content = content[::-1]
        self.wfile.write(content[: len(content) // 2] if "hang-up" in faults else content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {}
        self.faults = defaultdict(list)  # by file name: what goes wrong in each of its next requests
        self.requests = []
        self.pauses = []

    def publish(self, record, files):
        listed = [
            {"key": name, "size": len(content), "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
            for name, content in files.items()
        ]
        self.files[f"/api/records/{record}"] = json.dumps({"id": record, "files": listed}).encode()
        self.files |= {f"/records/{record}/files/{name}": content for name, content in files.items()}

    def ranges(self, name):
        return [wanted for requested, wanted in self.requests if requested == name]


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message + "\n"


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for variable in (ZENODO_VARIABLE, GITHUB_VARIABLE):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", server.pauses.append)
        yield server
        server.shutdown()
