"""Install the newest release of each client into the named folder, with a Node that suits them all."""

import subprocess
import sys

from tests.support.real_clients.launchers import CLIENTS

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    packages = [launcher.package for launcher in CLIENTS.values()]
    sys.exit(subprocess.call(["npm", "install", "--no-audit", "--prefix", sys.argv[1], "node@22", *packages]))
