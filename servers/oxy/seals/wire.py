"""SSH's wire encoding (RFC 4251, section 5)."""

import base64


def pack(*fields: bytes) -> bytes:
    return b"".join(len(field).to_bytes(4) + field for field in fields)


def encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode_base64(text: str | bytes) -> bytes:
    return base64.b64decode(text, validate=True)


class Reader:
    """Raises ValueError on anything malformed, as every parser built on it does."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    @property
    def done(self) -> bool:
        return self.offset == len(self.data)

    def take(self, size: int) -> bytes:
        start, self.offset = self.offset, self.offset + size
        if self.offset > len(self.data):
            raise ValueError("it is cut short")
        return self.data[start : self.offset]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def string(self) -> bytes:
        return self.take(int.from_bytes(self.take(4)))

    def mpint(self) -> int:
        return int.from_bytes(self.string(), signed=True)

    def finish(self) -> None:
        if not self.done:
            raise ValueError("it has trailing data")
