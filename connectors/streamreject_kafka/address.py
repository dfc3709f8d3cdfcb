"""Reading `kafka://host:port[,host:port]/topic`."""

import re
from typing import NamedTuple

from streamreject.errors import StreamRejectError

SCHEME = "kafka://"
_SERVER = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\]):(\d{1,5})")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Address(NamedTuple):
    servers: str
    topic: str

    def __str__(self) -> str:
        return f"{SCHEME}{self.servers}/{self.topic}"

    def beside(self, suffix: str) -> "Address":
        """The topic that is named after this one."""
        return parse_address(f"{self}.{suffix}")


def is_kafka(endpoint: str) -> bool:
    return endpoint.lower().startswith(SCHEME)


def parse_address(url: str) -> Address:
    if "@" in url:  # not echoed: it may hold a password
        raise StreamRejectError("a Kafka URL takes no credentials: put them in --kafka-config")
    servers, _, topic = url[len(SCHEME) :].partition("/")
    matches = [_SERVER.fullmatch(server) for server in servers.split(",")]
    if not topic or not all(match and 0 < int(match[2]) < 1 << 16 for match in matches):
        raise StreamRejectError(f"{url} is not of the form {SCHEME}host:port[,host:port]/topic")
    if not _TOPIC.fullmatch(topic) or topic in (".", ".."):
        raise StreamRejectError(
            f"{topic!r} is not a topic name: use up to 249 letters, digits, '.', '_' and '-'"
        )
    return Address(servers, topic)
