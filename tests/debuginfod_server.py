"""Serves one debug file on loopback as debuginfod does: debuginfod_server.py BUILD_ID FILE.

It prints its URL and that of a port where it refuses connections, then each request.
"""

import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != f"/buildid/{sys.argv[1]}/debuginfo":
            self.send_error(404)
            return
        content = Path(sys.argv[2]).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        print(self.path, flush=True)


with HTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as deaf:
    deaf.bind(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{server.server_port} http://127.0.0.1:{deaf.getsockname()[1]}", flush=True)
    server.serve_forever()
