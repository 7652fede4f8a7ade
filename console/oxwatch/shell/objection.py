"""The hook's one way to say no."""


class Objection(Exception):
    """Denies the command line. It reads like an OxError, without the cost of importing oxkit."""

    def __init__(self, message: str, *, fix: str) -> None:
        super().__init__(f"oxwatch did not run this: {message}\nfix: {fix}")


def not_literal(what: str) -> Objection:
    return Objection(
        f"{what} is only known once the line runs, so nobody can tell what it would destroy",
        fix="write it out, with no variable, substitution or xargs, and run that",
    )
