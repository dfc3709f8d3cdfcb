"""Logs on standard error, as text or as JSON Lines."""

import json
import logging
from datetime import UTC, datetime

_LOGGERS = ("streamreject", "streamreject_kafka")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry | getattr(record, "fields", {}))


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return level + super().format(record)


_FORMATTERS = {
    "plain": _PlainFormatter(),
    "text": logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"),
    "json": _JsonFormatter(),
}


def configure(log_format: str) -> None:
    """`plain` suits a command that ends; `text` and `json`, with times, suit a service."""
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMATTERS[log_format])
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
