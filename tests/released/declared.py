"""What the programs say that they offer, in `--schema`, `--help` and their lists of MCP tools."""

import re

PROGRAMS = ("oxwatch", "oxy", "oxmutate")
SERVERS = ("oxy mcp --allow-destructive", "oxmutate --mcp", "oxwatch connect --agent claude")


def command_facts(user, program):
    schema = user.ask(f"{program} --schema")
    yield from (f"{program}: exit code {code}" for code in schema["exitCodes"])
    for command in schema["commands"]:
        name = f"{program} {command['name']}"
        yield f"{name}: is a command"
        positional = [option for option in command["options"] if option["positional"]]
        for option in command["options"]:
            label = f"argument {positional.index(option) + 1}" if option["positional"] else option["flag"]
            yield f"{name}: takes {label}"
            yield from (
                f"{name}: {label} may be {value}" for value in option.get("items", option).get("enum", ())
            )
            if not option["required"]:
                yield f"{name}: {label} is optional"
            if option.get("type") == "array":
                yield f"{name}: {label} repeats"
            if option["env"]:
                yield f"{name}: {label} is also {option['env']}"
        if command["result"]:
            yield from _shape(f"{name}: result", command["result"])


def tool_facts(user, server):
    with user.connect(server) as connection:
        tools = connection.request("tools/list", {})["tools"]
    for tool in tools:
        name, arguments = f"{server.split()[0]} tool {tool['name']}", tool["inputSchema"]
        yield from _shape(f"{name}: arguments", arguments)
        for argument in arguments["properties"].keys() - set(arguments.get("required", ())):
            yield f"{name}: arguments.{argument} is optional"


def help_facts(user, command):
    """What the schema leaves out: short flags, and the flags that it does not declare."""
    for short, long in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", user.run(f"{command} --help"), re.MULTILINE):
        if short and (long != "--help" or command in PROGRAMS):
            yield f"{command} --help: {long} is also {short}"
        elif long == "--explain" or command in PROGRAMS:
            yield f"{command} --help: lists {long}"


def _shape(path, schema, root=None):
    root = root or schema
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    kinds = schema.get("type", [])
    yield from (
        f"{path} is {kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds) if kind != "null"
    )
    yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
    for choice in [*schema.get("anyOf", ()), *schema.get("oneOf", ())]:
        yield from _shape(path, choice, root)
    for key, inner in schema.get("properties", {}).items():
        yield from _shape(f"{path}.{key}", inner, root)
    if isinstance(schema.get("items"), dict):
        yield from _shape(f"{path}[]", schema["items"], root)
