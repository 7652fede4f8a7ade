"""How agents get in: the socket, the stdio bridge, HTTP and the shell hook."""
