"""The signed files of an app, which a client that is new to a project must download."""

import functools
import hashlib
import itertools
import textwrap
from collections.abc import Mapping

from .records import element

EXPONENT = 65537
KEY_BYTES = 128


@functools.cache
def _key() -> tuple[int, int]:
    """An RSA modulus and its private exponent. It guards nothing, so it need not be secret."""
    primes = (n for n in itertools.count(3 << 510 | 1, 2) if pow(2, n - 1, n) == 1)
    p, q = itertools.islice(primes, 2)
    return p * q, pow(EXPONENT, -1, (p - 1) * (q - 1))


def _in_hex(*numbers: int) -> str:
    digits = "".join(number.to_bytes(KEY_BYTES, "big").hex() for number in numbers)
    return "\n".join([*textwrap.wrap(digits, 64), ".\n"])


def code_sign_key() -> str:
    return element("code_sign_key", f"{8 * KEY_BYTES}\n", _in_hex(_key()[0], EXPONENT))


def file_infos(files: Mapping[str, bytes], url: str) -> list[str]:
    def signature(content: bytes) -> str:
        digest = hashlib.md5(content).hexdigest().encode()
        padded = b"\0\1".ljust(KEY_BYTES - len(digest) - 1, b"\xff") + b"\0" + digest
        modulus, private = _key()
        return _in_hex(pow(int.from_bytes(padded, "big"), private, modulus))

    return [element("file_info", element("file_signature", signature(content)), name=name,
                    url=f"{url}download/{name}", executable=True, nbytes=len(content))
            for name, content in files.items()]
