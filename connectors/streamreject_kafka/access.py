"""How to reach one cluster."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from streamreject.errors import StreamRejectError
from streamreject_kafka import python_client
from streamreject_kafka.calls import within
from streamreject_kafka.client import Client
from streamreject_kafka.cluster import Cluster
from streamreject_kafka.properties import ClientProperties

CLOSE_SECONDS = 3.0


@dataclass(frozen=True)
class Access:
    servers: str
    properties: ClientProperties
    client: Client

    def cluster(self) -> Cluster:
        return Cluster(self.servers, self.properties)

    def release(self, close: Callable[[], None]) -> None:
        """Close a client if the broker lets us. Its timeouts clean up otherwise."""
        with suppress(StreamRejectError):
            within(CLOSE_SECONDS, self.servers, close)


def client_named(name: str) -> Client:
    if name == "kafka-python":
        return python_client
    try:
        from streamreject_kafka import confluent_client
    except ImportError:
        raise StreamRejectError(
            "--client confluent needs an extra: pip install 'streamreject[confluent]'"
        ) from None
    return confluent_client
