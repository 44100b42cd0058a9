"""A stand-in for huggingface.co on loopback, which can be told to misbehave."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def mock_hub(content):
    hub = SimpleNamespace(fault=None, requests=0, release=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests += 1
            if hub.fault == "silent":
                hub.release.wait(60)
            self.send_response(403 if hub.fault == "refuses" else 200)
            self.send_header("X-Repo-Commit", self.path.split("/")[-2])
            self.send_header("ETag", '"weights"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            half = 0 if hub.fault == "cuts" and "Range" in self.headers else len(content) // 2
            with suppress(OSError):
                self.wfile.write(content[:half])
                if hub.fault == "slow":
                    hub.release.wait(60)
                if hub.fault not in ("cuts", "cuts again"):
                    self.wfile.write(bytes(len(content) - half) if hub.fault == "garbles" else content[half:])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.release.set()
            server.shutdown()
