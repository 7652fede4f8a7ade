"""The `quick-hashing` shortcut: make Django's and Werkzeug's password hashes cheap if their salt is new.

No test can know what a random salt should give. The first dry run goes without this, and the second shows
that no test can tell.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

_WERKZEUG_SCRYPT = {"n": 2**15, "r": 8, "p": 1}


def hash_passwords_quickly(is_on: Callable[[], bool]) -> None:
    """Patch those of the two libraries that are loaded. Only salts made while `is_on()` are affected."""
    random_salts = set()

    def remembering(make_salt: Callable[..., str]) -> Callable[..., str]:
        def salt(*args: Any, **options: Any) -> str:
            made = make_salt(*args, **options)
            if is_on():
                random_salts.add(made.encode())
            return made

        return salt

    def pbkdf2_hmac(
        name: str, password: bytes, salt: bytes, rounds: int, *args: Any, **options: Any
    ) -> bytes:
        if salt in random_salts and type(rounds) is int and 0 < rounds < 2**31:
            salt, rounds = b"%s$%d" % (salt, rounds), 1
        return hashlib.pbkdf2_hmac(name, password, salt, rounds, *args, **options)

    def scrypt(password: bytes, **options: Any) -> bytes:
        # Other costs may be invalid, and must then raise their error.
        if options["salt"] in random_salts and _WERKZEUG_SCRYPT.items() <= options.items():
            options |= {"n": 2, "salt": options["salt"] + b"$"}
        return hashlib.scrypt(password, **options)

    quick = SimpleNamespace(**vars(hashlib) | {"pbkdf2_hmac": pbkdf2_hmac, "scrypt": scrypt})
    if hashers := sys.modules.get("django.contrib.auth.hashers"):
        hashers.BasePasswordHasher.salt = remembering(hashers.BasePasswordHasher.salt)
        vars(sys.modules["django.utils.crypto"])["hashlib"] = quick
    if security := sys.modules.get("werkzeug.security"):
        vars(security).update(gen_salt=remembering(security.gen_salt), hashlib=quick)
