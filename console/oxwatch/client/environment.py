"""The variables that MCP clients strip, and that a supervisor needs for pushing and for notifications."""

HANDED_OVER = (
    "SSH_AUTH_SOCK",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
)
