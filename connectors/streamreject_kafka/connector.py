"""`kafka://host:port[,host:port]/topic` as a source and as a target.

Delivery from a topic to topics of the same cluster is exactly once: outcomes, side outputs,
tallies and input offsets share one transaction. Any other target gets each message at least once,
since an offset is committed only after its outcome is safely written.
"""

import threading
from collections.abc import Iterator

from streamreject.serve.pipeline import OnEvents, Pipeline, Sink
from streamreject.serve.settings import Connection, RunSettings
from streamreject.stream.batch import Batch
from streamreject_kafka.access import Access, client_named
from streamreject_kafka.address import parse_address
from streamreject_kafka.pipeline import KafkaPipeline
from streamreject_kafka.properties import read_properties
from streamreject_kafka.reader import read_range
from streamreject_kafka.writer import TopicSink


def open_pipeline(settings: RunSettings, stop: threading.Event, on_events: OnEvents) -> Pipeline:
    return KafkaPipeline(settings, _access(settings.source, settings.connection), stop, on_events)


def read(url: str, connection: Connection, stop: threading.Event) -> Iterator[Batch]:
    access, topic = _access(url, connection), parse_address(url).topic
    with access.cluster() as cluster:
        starts = cluster.starts(topic)
        ends = cluster.ends(topic, "read_committed") if connection.until_end else None
    for batch in read_range(access, topic, starts, ends):
        yield batch
        if stop.is_set():
            return


def open_sink(url: str, connection: Connection, verbatim: bool) -> Sink:
    access, topic = _access(url, connection), parse_address(url).topic
    with access.cluster() as cluster:
        if connection.create_topics:
            cluster.create(topic, 1, {})
        cluster.describe(topic)  # so that a missing topic is named before any input is read
    return TopicSink(access, topic, verbatim)


def _access(url: str, connection: Connection) -> Access:
    properties = read_properties(connection.kafka_config)
    return Access(parse_address(url).servers, properties, client_named(connection.client))
