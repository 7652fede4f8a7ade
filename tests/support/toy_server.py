"""A small MCP server on stdio, without the library so that it starts at once.

`mark` appends its `name` to the file in TOY_MARKS, which is how a test sees that a call ran.
With `--modern` it speaks only the 2026-07-28 protocol; with `--stubborn` it outlives its stdin.
`--odd` adds tools with awkward names, and `--paged` lists them behind an empty cursor.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

MODERN = "--modern" in sys.argv
PRINTING = threading.Lock()
SUBSCRIPTIONS = []
TOOLS = {}


def send(**message):
    with PRINTING:
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        sys.stdout.flush()


def reply(id, result):
    send(id=id, result={**result, "resultType": "complete"} if MODERN else result)


def tool(read_only=False, **types):
    def declare(function):
        schema = {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}
        definition = {"name": function.__name__, "description": "A toy.", "inputSchema": schema}
        TOOLS[function.__name__] = function, {**definition, "annotations": {"readOnlyHint": read_only}}
        return function

    return declare


def said(text, **structured):
    return {
        "content": [{"type": "text", "text": text}],
        **({"structuredContent": structured} if structured else {}),
    }


def wait_for(path):
    while path and not Path(path).exists():
        time.sleep(0.01)


@tool(read_only=True, text="string", times="integer", until="string")
def echo(request, text="", times=1, until=None):
    wait_for(until)
    return said(text * times)


@tool(read_only=True, variable="string")
def about(request, variable="HOME"):
    return said("about", pid=os.getpid(), cwd=os.getcwd(), value=os.environ.get(variable))


@tool(name="string", force="boolean", until="string", password="string", weight="number")
def mark(request, name="mark", until=None, **rest):
    with open(os.environ["TOY_MARKS"], "a") as marks:
        marks.write(json.dumps(name) + "\n")
    wait_for(until)
    return said("marked", name=name)


@tool(read_only=True, until="string")
def count(request, until=None):
    for done in (1, 2, 3):
        params = {"progressToken": request["params"]["_meta"]["progressToken"], "progress": done, "total": 3}
        send(method="notifications/progress", params={**params, "message": f"step {done}"})
    wait_for(until)
    return said("counted")


@tool()
def fail(request):
    return {**said("it broke", half="done"), "isError": True}


@tool(answer="boolean", heir="string", linger="string")
def die(request, answer=False, heir=None, linger=None):
    """`heir` is a file for the pid of a child of its own, which keeps stdout open."""
    print("last words", file=sys.stderr, flush=True)
    if heir:
        Path(heir).write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    if answer:
        reply(request["id"], said("goodbye"))
    wait_for(linger)
    os._exit(7)


@tool()
def grow(request):
    @tool(read_only=True)
    def grown(request):
        return said("grown")

    for id in SUBSCRIPTIONS if MODERN else [None]:
        meta = {"_meta": {"io.modelcontextprotocol/subscriptionId": id}} if MODERN else {}
        send(method="notifications/tools/list_changed", params=meta)
    return said("grew")


for odd in ("shelf.list", "shelf/list", "shelf_list", "x" * 70) if "--odd" in sys.argv else ():
    TOOLS[odd] = lambda request, odd=odd: said(odd), {**TOOLS["fail"][1], "name": odd}


def call(request):
    function, _ = TOOLS[request["params"]["name"]]
    reply(request["id"], function(request, **request["params"].get("arguments", {})))


def handle(request):
    id, method = request["id"], request["method"]
    introduction = {"capabilities": {"tools": {"listChanged": True}}, "instructions": "Play."}
    cached = {"ttlMs": 0, "cacheScope": "private"} if MODERN else {}
    if method == "tools/call":
        if "until" in request["params"].get("arguments", {}):
            threading.Thread(target=call, args=[request], daemon=True).start()
        else:
            call(request)
    elif method == "tools/list":
        tools = [definition for _, definition in TOOLS.values()]
        if "--paged" in sys.argv and "cursor" not in request.get("params", {}):
            reply(id, {"tools": tools[:1], "nextCursor": ""})
        else:
            reply(id, {"tools": tools["--paged" in sys.argv :], **cached})
    elif method == "initialize" and not MODERN:
        info = {"name": "toy", "version": "1"}
        reply(
            id, {**introduction, "protocolVersion": request["params"]["protocolVersion"], "serverInfo": info}
        )
    elif method == "server/discover" and MODERN:
        reply(id, {**introduction, **cached, "supportedVersions": ["2026-07-28"]})
    elif method == "subscriptions/listen" and MODERN:
        SUBSCRIPTIONS.append(id)
        params = {**request["params"], "_meta": {"io.modelcontextprotocol/subscriptionId": id}}
        send(method="notifications/subscriptions/acknowledged", params=params)
    else:
        send(id=id, error={"code": -32601, "message": "Method not found"})


def main():
    if "--stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            handle(request)
    if "--stubborn" in sys.argv:
        time.sleep(600)


if __name__ == "__main__":
    main()
