"""A loopback file server that misbehaves on request."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """`script` holds one fault for each coming request. A path such as /404/a.npz has that fault every time."""

    def __init__(self, content):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content, self.version = content, '"1"'
        self.script, self.starts = [], []
        self.release = threading.Event()

    def url(self, fault="fine"):
        return f"http://127.0.0.1:{self.server_port}/{fault}/a.npz"

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        faults = (server.script.pop(0) if server.script else self.path.split("/")[1]).split("+")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        content = server.content
        if faults[0].isdigit():
            self.send_error(int(faults[0]))
        elif "redirect" in faults or "loop" in faults:
            self.answer(302, {"Location": server.url("loop" if "loop" in faults else "fine")}, b"")
        elif "html" in faults:
            self.answer(200, {"Content-Type": "application/octet-stream"}, b"\n<!DOCTYPE html><p>Sign in</p>")
        elif "json" in faults:
            self.answer(200, {}, b'{"error": "quota exceeded"}')
        elif start >= len(content):
            self.send_error(416)
        else:
            start = 0 if "rangeless" in faults else start
            body = (content[:500] + b"????" + content[504:] if "garbled" in faults else content)[start:]
            headers = {"ETag": server.version} | ({} if "unsized" in faults else {"Content-Length": len(body)})
            if start:
                headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            self.answer(206 if start else 200, headers, body[:600] if {"cut", "stall"} & {*faults} else body)
            if "stall" in faults:
                server.release.wait(20)
                self.wfile.write(body[600:])

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
