"""Which paths hold secrets, and which grant permissions. Letter case is ignored, as macOS ignores it."""

import os
import re

_ENV_FILE = r"\.env(?:\.(?!(?:.*\.)?(?:example|sample|template|dist)$)[^/]+)?"
_SECRET = re.compile(
    rf"/(?:{_ENV_FILE}|\.envrc|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|\.?credentials\.json"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|[^/]+\.(?:pem|key|p12|pfx)|\.docker/config\.json|gh/hosts\.yml)$"
    r"|/\.(?:ssh|aws|gnupg|kube)/|^/proc/.*/environ$",
    re.IGNORECASE,
)
_PROTECTED = re.compile(
    r"/\.git(?:/|$)|/\.(?:tui-agent|claude)(?:/?|/settings[^/]*\.json)$"
    r"|/skill\.md$|/\.claude/(?:commands|agents)(?:/|$)"
    r"|/(?:\.env|\.envrc|\.hooks\.json|\.mcp\.json|\.gitconfig|\.(?:bash|zsh)rc|\.(?:bash_|z)?profile|\.zshenv)$",
    re.IGNORECASE,
)
_GRANTING = (
    ".git",
    ".env",
    ".hooks.json",
    ".mcp.json",
    *(f"{folder}/settings{kind}.json" for folder in (".tui-agent", ".claude") for kind in ("", ".local")),
)


def is_secret(path: str) -> bool:
    return bool(_SECRET.search(path))


def is_protected(path: str, root: str) -> bool:
    """Whether changing the path could grant permissions or run code, by its name or through a link to it."""
    return bool(_PROTECTED.search(path.removeprefix(root) if is_within(path, root) else path)) or any(
        is_within(path, os.path.realpath(f"{root}/{name}")) for name in _GRANTING if os.path.isfile(f"{root}/{name}")
    )


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")
