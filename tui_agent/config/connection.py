"""Which server to call, and with which key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tui_agent.config.environment import read_dotenv
from tui_agent.config.environment import take_environment as take_environment
from tui_agent.config.files import editing_json, read_json
from tui_agent.config.folders import config_dir
from tui_agent.config.options import Options
from tui_agent.config.settings import Settings
from tui_agent.protocol.errors import UserError

DEFAULT_URL = "https://api.anthropic.com"

_KEY, _TOKEN, _URL = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"


@dataclass(frozen=True, slots=True)
class Connection:
    """Values are trimmed, and a blank one becomes None. Raises `UserError` for one that could not be sent."""

    api_key: str | None = field(default=None, repr=False)
    auth_token: str | None = field(default=None, repr=False)
    base_url: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "api_key", _checked_secret(self.api_key, "The key"))
        object.__setattr__(self, "auth_token", _checked_secret(self.auth_token, "The token"))
        object.__setattr__(self, "base_url", _checked_url(self.base_url, "The server's URL"))

    @property
    def is_set(self) -> bool:
        return bool(self.secret or self.base_url)

    @property
    def secret(self) -> str | None:
        return self.api_key or self.auth_token

    @property
    def url(self) -> str:
        """The server's root. People often give it with the `/v1` that each request adds."""
        return (self.base_url or DEFAULT_URL).rstrip("/").removesuffix("/v1")


def resolve(
    options: Options, environment: Mapping[str, str], settings: Settings, project_root: Path, trusted: bool
) -> tuple[Connection, str | None]:
    """The connection, and the model if anything names one."""
    dotenv = read_dotenv(project_root).values if trusted else {}
    layers = {"the environment": environment, str(project_root / ".env"): dotenv}
    model = options.model or environment.get("MODEL_ID") or dotenv.get("MODEL_ID") or settings.model

    url = _checked_url(options.base_url, "--base-url")
    for source, values in layers.items():
        url = url or _checked_url(values.get(_URL), f"{_URL} in {source}")
    for source, values in layers.items():
        key, token = (_checked_secret(values.get(name), f"{name} in {source}") for name in (_KEY, _TOKEN))
        if key or token:
            return Connection(key, token, url), model

    saved, keyless = _saved_connection(), Connection(base_url=url)
    return (saved if url is None or (saved.secret and saved.url == keyless.url) else keyless), model


def save_connection(connection: Connection) -> None:
    with editing_json(_credentials_path(), private=True) as data:
        data.update(apiKey=connection.api_key, authToken=connection.auth_token, baseUrl=connection.base_url)


def _credentials_path() -> Path:
    return config_dir() / "credentials.json"


def _saved_connection() -> Connection:
    path = _credentials_path()
    data = read_json(path) or {}
    for key in ("apiKey", "authToken", "baseUrl"):
        if not isinstance(data.get(key), str | None):
            raise UserError(f'{path}: "{key}" must be a string.')
    try:
        return Connection(data.get("apiKey"), data.get("authToken"), data.get("baseUrl"))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _checked_secret(text: str | None, name: str) -> str | None:
    secret = (text or "").strip()
    if re.search("[^!-~]", secret):
        raise UserError(f"{name} holds a space, a line break or a character outside ASCII. Copy it again.")
    return secret or None


def _checked_url(text: str | None, name: str) -> str | None:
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
