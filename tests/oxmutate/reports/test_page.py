import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from oxmutate.reports.folder import save
from tests.support.mutation import STRYKER, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = '</script><!--<script><img id=injected src=x onerror="document.title=1">'

ALL_ELEMENTS = """
(function all(root) {
  return [...root.querySelectorAll("*")].flatMap((e) => [e, ...(e.shadowRoot ? all(e.shadowRoot) : [])]);
})(document)"""


def report_full_of_markup():
    report = json.loads((STRYKER / "age.json").read_text())
    file = report["files"]["src/age.ts"]
    file["source"] += f"// {MARKUP}\nconst s = '{MARKUP}';\n"
    file["mutants"][1] |= {"replacement": MARKUP, "description": MARKUP, "statusReason": MARKUP}
    report["files"]["src/<img id=injected>.ts"] = {**file, "mutants": []}
    report["testFiles"]["src/age.test.ts"]["tests"][0]["name"] = MARKUP
    return report


@contextmanager
def browser(profile):
    """Yields a function that evaluates JavaScript in a tab, and one that sends it any DevTools command."""
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
    flags = [
        "--headless",
        "--disable-gpu",
        "--remote-debugging-pipe",
        f"--user-data-dir={profile}",
        *quiet,
        *offline,
    ]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    # DevTools speaks on descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as chromium:
        session = {}

        def send(method, **params):
            chromium.stdin.write(
                json.dumps({"id": 1, "method": method, "params": params, **session}).encode() + b"\0"
            )
            chromium.stdin.flush()
            while True:
                message = bytearray()
                while (byte := chromium.stdout.read(1)) not in (b"\0", b""):
                    message += byte
                if "id" in (reply := json.loads(message)):
                    return reply["result"]

        try:
            tab = send("Target.createTarget", url="about:blank")
            session |= send("Target.attachToTarget", flatten=True, **tab)
            yield lambda code: send("Runtime.evaluate", expression=code)["result"].get("value"), send
        finally:
            os.killpg(chromium.pid, signal.SIGKILL)


def test_no_text_in_a_report_can_leave_its_script_element(tmp_path):
    save(tmp_path, report := report_full_of_markup())
    embedded = (tmp_path / "mutation.html").read_text().split('type="application/json">')[1].split("<")[0]
    assert json.loads(embedded) == report


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_works_offline_and_shows_markup_as_text(tmp_path):
    save(tmp_path, report_full_of_markup())
    with browser(tmp_path / "profile") as (evaluate, send):

        def times_shown(tag):
            return (
                evaluate(f"{ALL_ELEMENTS}.find((e) => e.localName == '{tag}')?.shadowRoot.textContent") or ""
            ).count(MARKUP)

        send("Page.navigate", url=(tmp_path / "mutation.html").as_uri() + "#mutant/age.ts")
        wait_for(lambda: times_shown("mte-file") == 2)
        dot = f"{ALL_ELEMENTS}.find((e) => e.matches('.mutant-dot.Survived'))"
        evaluate(dot + ".dispatchEvent(new Event('click', {bubbles: true}))")
        wait_for(lambda: times_shown("mte-file") == 3 and times_shown("mte-drawer-mutant"))
        assert evaluate(f"{ALL_ELEMENTS}.some((e) => e.id == 'injected')") is False
        assert evaluate("performance.getEntriesByType('resource').length") == 0
