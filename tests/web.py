"""A web server on loopback that serves a folder, with ranges and with faults on demand."""

import contextlib
import html
import io
import json
import os
import re
import threading
from collections import deque
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.folder)

    def log_message(self, *arguments):
        pass

    # A byte that is no UTF-8 is spelled as nginx does, where Python's server has a way of its own.
    def translate_path(self, path):
        place = unquote(urlsplit(path).path, errors="surrogateescape")
        return super().translate_path(quote(place, errors="surrogatepass"))

    def list_directory(self, path):
        names = [name + "/" * os.path.isdir(os.path.join(path, name)) for name in os.listdir(path)]
        if not re.search("[\udc80-\udcff]", "".join(names)):
            return super().list_directory(path)
        links = (f'<a href="{quote(os.fsencode(n))}">{html.escape(n)}</a>' for n in sorted(names))
        body = os.fsencode(
            "\n".join([f"<h1>Index of {html.escape(unquote(self.path))}</h1>", *links])
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return io.BytesIO(body)

    def send_head(self):
        self.server.requests.append((self.command, self.path, self.headers["Range"]))
        self.server.before_answer()
        try:
            fault = self.server.faults.popleft()
        except IndexError:
            fault = None
        if fault == "stall":
            self.server.closing.wait()
        if fault in ("stall", "reset"):
            self.close_connection = True
            return None
        if isinstance(fault, int):
            return self.send_error(fault)
        return self.answer(fault)

    def answer(self, fault):
        path = self.translate_path(self.path)
        if not os.path.isfile(path):
            return super().send_head()
        size = os.path.getsize(path)
        wanted = self.server.ranges and re.fullmatch(
            r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""
        )
        start, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        if wanted and start >= size:
            return self.send_error(416)
        with open(path, "rb") as file:
            body = os.pread(file.fileno(), end - start, start)
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("ETag", f'"{os.stat(path).st_mtime_ns}"')
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if fault == "cut":
            self.close_connection = True
            body = body[: len(body) // 2]
        return io.BytesIO(body)


class GcsHandler(Handler):
    """The three calls of Google Cloud Storage's JSON API that reading needs."""

    def answer(self, fault):
        url = urlsplit(self.path)
        bucket, name = re.search(r"/b/([^/]+)(?:/o)?/?(.*)", url.path).groups()
        name, query = unquote(name), parse_qs(url.query)
        if query.get("alt") == ["media"]:
            self.path = f"/{bucket}/{name}"
            return super().answer(fault)
        top = os.path.join(self.directory, bucket)

        def item(name):
            info = os.stat(os.path.join(top, name))
            return {"name": name, "bucket": bucket, "size": info.st_size, "etag": info.st_mtime_ns}

        if name and not os.path.isfile(os.path.join(top, name)):
            return self.send_error(404)
        if name:
            reply = item(name)
        else:
            prefix = query.get("prefix", [""])[0]
            folder = os.path.join(top, prefix)
            entries = list(os.scandir(folder)) if os.path.isdir(folder) else []
            reply = {
                "kind": "storage#objects",
                "items": [item(prefix + each.name) for each in entries if each.is_file()],
                "prefixes": [f"{prefix}{each.name}/" for each in entries if each.is_dir()],
            }
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return io.BytesIO(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.folder = str(folder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.faults = deque()  # One for each request: None, a status, "reset", "cut" or "stall".
        self.ranges = True
        self.before_answer = lambda: None
        self.closing = threading.Event()

    def handle_error(self, request, address):
        """Clients hang up on requests that they no longer need."""


@contextlib.contextmanager
def serve(folder, handler=Handler, tls=None):
    with Server(folder, handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
