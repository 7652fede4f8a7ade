"""The console. It draws state and sends commands; every decision is made elsewhere."""
