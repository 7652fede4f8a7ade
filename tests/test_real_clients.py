import subprocess

import pytest

from tests.support.real_clients import CLIENTS, Edit, Read, Shell, Write, needs_real_clients, run_turn


@needs_real_clients
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_follows_the_script_in_its_own_home_and_network(client, tmp_path, home):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    steps = [
        Write("menu.txt", "tea\ncafé\n"),
        Edit("menu.txt", "tea", "cocoa"),
        Read("menu.txt"),
        Shell('echo "home=$HOME" "routes=$(grep -vc Iface /proc/net/route)"'),
    ]
    turn = run_turn(client, steps, tmp_path, prompt="Change the menu.")

    assert (turn.exit, len(turn.heard)) == (0, len(steps)), turn.output
    assert "Change the menu." in turn.opening
    assert (tmp_path / "menu.txt").read_text() == "cocoa\ncafé\n"
    assert f"home={home}" in turn.heard[3]
    assert "routes=0" in turn.heard[3]
