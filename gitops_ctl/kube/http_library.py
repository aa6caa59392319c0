"""aiohttp, imported without the 35 ms that it spends reading the system's certificate authorities.

Its default TLS context then trusts too little, so every request of ours passes a context of its own.
"""

import os

_VARIABLE = "SSL_CERT_FILE"
_given = os.environ.get(_VARIABLE)
os.environ[_VARIABLE] = os.devnull
try:
    import aiohttp
finally:
    if _given is None:
        del os.environ[_VARIABLE]
    else:
        os.environ[_VARIABLE] = _given

__all__ = ["aiohttp"]
