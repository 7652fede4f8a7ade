"""A real sshd with an ssh-agent, and git's smart HTTP, each on loopback for the length of a test."""

import base64
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.seals import ssh_key


@contextmanager
def ssh_agent():
    """Gives its socket, in a folder of its own since a socket's path must be short."""
    with tempfile.TemporaryDirectory(prefix="oxy-") as folder:
        path = Path(folder, "agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
            try:
                # The file is there a moment before anything listens.
                with socket.socket(socket.AF_UNIX) as trial:
                    while trial.connect_ex(str(path)):
                        assert agent.poll() is None
                        time.sleep(0.01)
                yield str(path)
            finally:
                agent.terminate()


@contextmanager
def sshd(folder, public_key):
    """Gives the client's config file, in which the server is `forge`."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("sshd is not installed")
    host_key = ssh_key(folder / "host-key", "-t", "ed25519")
    (folder / "sshd_config").write_text(f"""
HostKey {host_key}
AuthorizedKeysFile {public_key}
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
KexAlgorithms curve25519-sha256
PermitUserRC no
SetEnv HOME={folder}
ForceCommand {shutil.which("git-shell")} -c "$SSH_ORIGINAL_COMMAND"
""")
    command = [program, "-f", folder / "sshd_config"]
    if (trial := subprocess.run([*command, "-t"], capture_output=True, text=True, check=False)).returncode:
        pytest.skip(f"sshd cannot run here: {trial.stderr.strip()}")
    sessions = []

    def serve():
        # As inetd would, so that the port is ours from the start.
        while (connection := listener.accept()[0]) and not stopping.is_set():
            with connection:
                log = ["-i", "-E", folder / "sshd.log"]
                sessions.append(subprocess.Popen([*command, *log], stdin=connection, stdout=connection))
        connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        stopping, server = threading.Event(), threading.Thread(target=serve)
        (folder / "known_hosts").write_text(f"forge {host_key.with_suffix('.pub').read_text()}")
        (folder / "ssh_config").write_text(f"""
Host forge
    HostName 127.0.0.1
    Port {listener.getsockname()[1]}
    User {getpass.getuser()}
    HostKeyAlias forge
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile /dev/null
    IdentityFile {folder}/absent
""")
        server.start()
        try:
            yield folder / "ssh_config"
        finally:
            stopping.set()
            socket.create_connection(listener.getsockname()).close()
            server.join()
            for session in sessions:
                session.terminate()
                session.wait()


@contextmanager
def smart_http(root, login):
    """Gives the address at which `git http-backend` serves `root`. `login` is `user:password`."""

    class Backend(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
                return
            path, _, query = self.path.partition("?")
            env = {
                **os.environ,
                "GIT_PROJECT_ROOT": str(root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "REMOTE_USER": "dev",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            }
            answer = subprocess.check_output(["git", "http-backend"], input=body, env=env)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
