"""Names that every model API takes. They depend only on what a server offers, so that saved rules keep their aim."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

MAX_NAME = 64
_MAX_SERVER_NAME = 32


def prefix_for(server: str) -> str:
    """The server's part holds no `__`, so one server's rule never covers another's tools."""
    legal = re.sub(r"[^A-Za-z0-9-]+", "_", server).strip("_")
    return f"mcp__{legal if 0 < len(legal) <= _MAX_SERVER_NAME else _hashed(legal, server, _MAX_SERVER_NAME)}__"


def legal_names(prefix: str, tools: Collection[str]) -> dict[str, str]:
    """By the server's own names. Rules ignore letter case, so names must differ by more than that."""
    plain = {tool: re.sub(r"[^A-Za-z0-9_-]", "_", tool) for tool in tools}
    uses = Counter(name.lower() for name in plain.values())
    room = MAX_NAME - len(prefix)

    def name_of(tool: str, name: str) -> str:
        is_own = uses[name.lower()] == 1 or tool == name.lower()
        return prefix + (name if is_own and len(name) <= room else _hashed(name, tool, room))

    return {tool: name_of(tool, name) for tool, name in plain.items()}


def _hashed(legal: str, original: str, room: int) -> str:
    digest = hashlib.sha256(original.encode(errors="replace")).hexdigest()[:8]
    return f"{legal[: room - 9].rstrip('_')}_{digest}".lstrip("_")
