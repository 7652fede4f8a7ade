"""How agents get in: the unix socket and HTTP. Transports only."""
