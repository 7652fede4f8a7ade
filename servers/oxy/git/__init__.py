"""oxy's only code that runs git."""

from oxy.git.commit import RawCommit, Stamp
from oxy.git.refs import Head, RefUpdate
from oxy.git.repository import Repository

__all__ = ["Head", "RawCommit", "RefUpdate", "Repository", "Stamp"]
