"""Sorts the SDK's errors into kinds of failure, in words that name the fix."""

import math
import re
import ssl
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

import anthropic
import httpx2

from tui_agent.config.connection import Connection
from tui_agent.models.provider import Failure, ModelError

_MOST_QUOTED = 400
# An error inside a stream arrives with status 200, so its type has to stand in.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
_TOO_LONG = re.compile(r"prompt (is )?too long|exceeds? (the )?(available )?context|maximum context length", re.I)
_WINDOW = re.compile(r"(?:tokens > |n_ctx': |maximum context length is )(\d+)")
_BAD_THINKING = re.compile(r"bound to a different conversation|thinking.*cannot be modified|signature.*thinking", re.I)
_NO_CREDIT = re.compile(r"credit balance|spend(ing)? limit|usage limits?", re.I)
_CHECK_URL = "Check the server's URL with /login or --base-url."


def classify(error: Exception, connection: Connection, model: str) -> ModelError:
    if isinstance(error, anthropic.APIStatusError):
        return _answered(error, connection, model)
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = "Behind a proxy, point SSL_CERT_FILE at its certificate."
            return ModelError(Failure.FATAL, f"The certificate of {connection.url} is not trusted. {fix} {_CHECK_URL}")
        if isinstance(cause, ssl.SSLError) and re.search("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE", str(cause)):
            return ModelError(Failure.FATAL, f"{connection.url} does not speak HTTPS. {_CHECK_URL}")
    unreachable = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
    if any(isinstance(cause, unreachable) for cause in _causes(error)):
        return ModelError(Failure.OFFLINE, f"Cannot reach {connection.url}.")
    if isinstance(error, anthropic.APITimeoutError):
        return ModelError(Failure.STREAM, "The server stopped sending.")
    if isinstance(error, ValueError):
        return ModelError(Failure.STREAM, "The server sent an event that could not be read.")
    return ModelError(Failure.STREAM, "The connection dropped.")


def not_the_api(connection: Connection) -> ModelError:
    return ModelError(Failure.FATAL, f"{connection.url} does not answer as the Messages API does. {_CHECK_URL}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _answered(error: anthropic.APIStatusError, connection: Connection, model: str) -> ModelError:
    status = _STATUS_OF_TYPE.get(str(error.type), 500) if error.status_code == 200 else error.status_code
    said = " ".join(str(error.api_message or error.body or error.response.reason_phrase).split())
    # A gateway may quote the key back. A short dummy key would match ordinary words.
    if connection.secret and len(connection.secret) >= 8:
        said = said.replace(connection.secret, "[key]")
    said = said[:_MOST_QUOTED]

    def fatal(cause: str, fix: str) -> ModelError:
        return ModelError(Failure.FATAL, f"{cause} ({status}: {said}). {fix}")

    if status == 413 or (status != 429 and _TOO_LONG.search(said)):
        window = _WINDOW.search(str(error.body))
        text = f"The conversation is too long for {model} ({said})."
        return ModelError(Failure.TOO_LONG, text, window=int(window[1]) if window else None)
    if status == 400 and _BAD_THINKING.search(said):
        return ModelError(Failure.BOUND_THINKING, f"The server refused the earlier thinking ({said}).")
    is_capped = error.error_code == "enforced_spend_limit_reached"
    if status == 402 or is_capped or (status == 400 and _NO_CREDIT.search(said)):
        return fatal("The account has no credit left", "Add credit or raise its limit, or use another key with /login.")
    if status == 429:
        return ModelError(Failure.RATE_LIMITED, f"Rate limited ({said}).", retry_after=_retry_after(error.response))
    if status >= 500 or status in (408, 409):
        return ModelError(Failure.SERVER, f"The server failed ({said}).", retry_after=_retry_after(error.response))
    if status == 401:
        cause = "The server refused the key" if connection.secret else "The server needs a key"
        return fatal(cause, "Enter one with /login, or set ANTHROPIC_API_KEY.")
    if status == 403:
        return fatal(f"This key may not use {model}", "Use another key with /login, or a model with /model or --model.")
    fix = "Choose another model with /model or --model."
    if status == 404:
        return fatal(f"The model {model} was not found", f"{fix} {_CHECK_URL}" if connection.base_url else fix)
    if status == 405 or status < 400:
        return not_the_api(connection)
    return fatal("The server refused the request", f"{fix} If the conversation is at fault, /clear starts a new one.")


def _retry_after(response: httpx2.Response) -> float | None:
    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        text = response.headers.get(name, "")
        try:
            seconds = float(text) * seconds_per_unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(text).timestamp() - time.time()
            except ValueError:
                continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None
