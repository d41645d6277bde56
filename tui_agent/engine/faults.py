"""Turns an exception into one message for the user. Tracebacks go to a log file, never to the terminal."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from tui_agent.config.folders import state_dir
from tui_agent.protocol.errors import UserError


def start_logging() -> None:
    logging.raiseExceptions = False
    handler = RotatingFileHandler(_log_file(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(name)s %(message)s")
    logging.captureWarnings(True)


def explain(error: BaseException) -> str:
    import sqlite3  # Not at the top: this module is loaded before the first frame.

    if isinstance(error, UserError):
        return str(error)
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    if isinstance(error, sqlite3.Error):
        return f"The conversation store in {state_dir()} failed: {error}. What was saved before is kept."
    if isinstance(error, OSError):
        return f"The system refused: {error}"
    return f"Internal error ({type(error).__name__}: {error}). The details are in {_log_file()}."


def _log_file() -> Path:
    return state_dir() / "errors.log"
