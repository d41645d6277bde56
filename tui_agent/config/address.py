"""Checks on a server's URL and a key. Neither is ever quoted back."""

import re
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from tui_agent.protocol.errors import UserError

_BARE_ADDRESS = re.compile(r"((localhost|\[::1\]|[a-z\d-]+(\.[a-z\d-]+)+)(:\d+)?|[a-z\d-]+:\d+)(/.*)?", re.I | re.A)


def checked_secret(text: str | None, name: str) -> str | None:
    secret = (text or "").strip()
    if re.search("[^!-~]", secret):
        raise UserError(f"{name} holds a space, a line break or a character outside ASCII. Copy it again.")
    return secret or None


def checked_url(text: str | None, name: str) -> str | None:
    url = (text or "").strip()
    if not url:
        return None
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        is_web = False
    # The URL is not quoted back: it may hold a password, or be a key in the wrong field.
    if not is_web or " " in url or not url.isprintable():
        raise UserError(f"{name} must be a whole address, such as https://example.com or http://localhost:8080.")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise UserError(f"{name} must not hold a user name, a password, ? or #. Give the key separately.")
    return url


def with_scheme(text: str) -> str:
    """Completes `localhost:8080` or `example.com/v1`. A lone word stays: it may be a key in the wrong field."""
    url = text.strip()
    if not _BARE_ADDRESS.fullmatch(url):
        return text
    return f"{'http' if is_local(f'//{url}') else 'https'}://{url}"


@lru_cache(maxsize=64)
def is_local(url: str) -> bool:
    """On this machine or its own network, to judge by the name alone."""
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal"))
