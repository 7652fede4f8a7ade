import subprocess
import tempfile
from pathlib import Path

from oxmutate.copies import scan
from oxmutate.workspace import exports_for_the_loader, open_workspace


def test_the_loaders_variables_come_back_in_a_shell_that_lost_them():
    script = exports_for_the_loader({"DYLD_LIBRARY_PATH": "/it's $here", "OTHER": "x"})
    said = subprocess.check_output(["/bin/sh", "-c", script + 'echo "$DYLD_LIBRARY_PATH$OTHER"'], env={})
    assert said == b"/it's $here\n"


def test_the_long_temporary_folder_of_macos_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T")
    with open_workspace(scan(tmp_path)) as workspace:
        assert workspace.folder.parent == Path("/tmp").resolve()
