"""VS Code's local agent."""

from oxwatch.agents.adapter import SERVER, Adapter


class VSCode(Adapter):
    name, title, program, folder = "vscode", "VS Code", "code", ".vscode"
    start = "Open this folder in VS Code; at the first prompt, allow the oxwatch server's tools."
    server_file, server_key = ".vscode/mcp.json", ("servers", SERVER)
    server_type, variable = "stdio", "${env:%s}"


ADAPTER = VSCode()
