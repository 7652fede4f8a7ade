import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class WantsPassword(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()

    def log_message(self, *args):
        pass


def test_a_remote_that_wants_a_password_gets_an_error_and_no_prompt(work):
    work.hook("askpass", "touch .git/asked; echo guess")
    work.git("config", "core.askPass", work.path / ".git/hooks/askpass")
    with HTTPServer(("127.0.0.1", 0), WantsPassword) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            work.git("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/repo.git")
            for command in ("fetch", "pull", "push"):
                assert "credential helper" in work.refused("authentication", command).fix
        finally:
            server.shutdown()
    assert not (work.path / ".git/asked").exists()


@pytest.mark.parametrize(("scheme", "command"), [("git", "push"), ("http", "fetch")])
def test_a_remote_that_never_answers_gets_an_error(work, monkeypatch, scheme, command):
    monkeypatch.setenv("OXY_NETWORK_TIMEOUT", "1s")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        work.git("remote", "set-url", "origin", f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/repo.git")
        work.refused("timeout", command)


def test_a_remote_that_is_gone_gets_gits_reason(work, tmp_path):
    work.git("remote", "set-url", "origin", tmp_path / "gone.git")
    assert "gone.git" in work.refused("remote", "push", dry_run=True).message
