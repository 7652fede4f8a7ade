"""The process that a client runs for each of an agent's events.

An agent waits on it, so modules here import what they need late, and those that a harmless call reaches
use no dataclasses: importing that costs as much as starting Python.
"""
