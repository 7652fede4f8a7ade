"""A model that answers each request with the next line of its script."""

import json
import secrets
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.real_clients.steps import Say


class ScriptedModel(ThreadingHTTPServer):
    """`heard[0]` is the prompt with all that came with it, and `heard[n]` is the answer to reply n."""

    def __init__(self, protocol, replies):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heard = []
        self.tools = []
        self._protocol = protocol
        self._replies = deque(replies)

    def answer(self, path, request):
        reply = Say()
        # Clients also ask for titles, which offer no tools, and for counts of tokens. Neither is a step.
        if (tools := self._protocol.tools(request)) and "count" not in path:
            self.tools = tools
            self.heard.append(self._protocol.heard(request))
            if self._replies:
                reply = self._replies.popleft()
        return "".join(self._protocol.stream(reply, secrets.token_hex(6))).encode()


class _Exchange(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.server.answer(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_):
        """Faults are still logged."""
