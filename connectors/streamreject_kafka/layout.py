"""The topics and groups of a run: named, checked, and created on request."""

import hashlib
import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from streamreject.errors import StreamRejectError
from streamreject.serve.endpoints import open_sink
from streamreject.serve.pipeline import Sink
from streamreject.serve.settings import RunSettings
from streamreject.stream.files import STANDARD_STREAM
from streamreject_kafka.access import Access
from streamreject_kafka.address import Address, is_kafka, parse_address
from streamreject_kafka.cluster import Cluster, Topic
from streamreject_kafka.link import Route
from streamreject_kafka.writer import TopicSink

log = logging.getLogger(__name__)

_ONE_PARTITION = ("metrics", "tallies", "state")
# Compaction spares the newest segment, so that one is kept small.
_CONFIGS = {"state": {"cleanup.policy": "compact", "segment.bytes": str(64 << 20)}}


@dataclass(frozen=True)
class Layout:
    worker: Route
    fleet: tuple[Route, Topic] | None = None
    """The monitor's route and the tally topic, where the output is a topic."""
    metrics: Sink | None = None
    """Where it is not, each worker has its own monitor, which writes here."""


def lay_out(settings: RunSettings, access: Access, stack: ExitStack) -> Layout:
    """Whatever is opened for the routes is closed with `stack`."""
    source = parse_address(settings.source)
    addresses = {
        name: parse_address(url) for name, url in settings.targets.items() if is_kafka(url)
    }
    if output := addresses.get("output"):
        addresses |= {"tallies": output.beside("tallies"), "state": output.beside("state")}

    with ExitStack() as admins:
        clusters = {
            servers: admins.enter_context(replace(access, servers=servers).cluster())
            for servers in dict.fromkeys(each.servers for each in (source, *addresses.values()))
        }
        ids = {servers: cluster.id() for servers, cluster in clusters.items()}
        _refuse_shared_topics([source, *addresses.values()], ids)
        advice = "; --create-topics creates only the outputs" * settings.connection.create_topics
        partitions = clusters[source.servers].require(source.topic, advice)
        topics = {
            name: _prepare(clusters[address.servers], address, name, partitions, settings)
            for name, address in addresses.items()
        }

    def is_inside(name: str, home: Address) -> bool:
        return name in addresses and ids[addresses[name].servers] == ids[home.servers]

    def sink(name: str) -> Sink:
        opened: Sink
        if address := addresses.get(name):
            opened = TopicSink(replace(access, servers=address.servers), address.topic)
        else:
            opened = open_sink(settings.targets[name], settings.connection, append=True)
        return stack.enter_context(closing(opened))

    def targets(names: list[str], home: Address) -> dict[str, str | Sink]:
        return {n: addresses[n].topic if is_inside(n, home) else sink(n) for n in names}

    outside = [name for name in settings.targets if not is_inside(name, source)]
    transactional = _choose_delivery(settings, outside)
    elsewhere = ids[output.servers] if output and "output" in outside else None
    group = settings.group or _default_group(source, settings.output, elsewhere)
    written = [name for name in settings.targets if name != "metrics"] + ["tallies"] * bool(output)
    worker = Route(access, source.topic, group, targets(written, source), transactional)
    if output is None:
        return Layout(worker, metrics=sink("metrics") if settings.metrics else None)
    # The monitor belongs to the output, so a new group carries on its windows and repeats none.
    monitor = Route(
        replace(access, servers=output.servers),
        addresses["tallies"].topic,
        f"streamreject.{output.topic}.monitor",
        targets(["metrics", "state"], output),
        transactional,
    )
    return Layout(worker, fleet=(monitor, topics["tallies"]))


def _refuse_shared_topics(addresses: list[Address], ids: dict[str, str]) -> None:
    """By cluster id, because one cluster has many addresses."""
    places = [(ids[address.servers], address.topic) for address in addresses]
    for address, place in zip(addresses, places, strict=True):
        if places.count(place) > 1:
            raise StreamRejectError(f"{address} would be used twice; each role needs its own topic")


def _prepare(
    cluster: Cluster, address: Address, name: str, partitions: int, settings: RunSettings
) -> Topic:
    if settings.connection.create_topics:
        wanted = 1 if name in _ONE_PARTITION else partitions
        cluster.create(address.topic, wanted, _CONFIGS.get(name, {}))
    topic = cluster.describe(address.topic)
    if name == "tallies" and topic.partitions > 1:
        raise StreamRejectError(f"{topic.name} must have one partition, not {topic.partitions}")
    return topic


def _choose_delivery(settings: RunSettings, outside: list[str]) -> bool:
    """Whether to use transactions. The log says what each target gets."""
    names = ", ".join(f"--{name}" for name in outside)
    if outside and settings.delivery == "exactly-once":
        raise StreamRejectError(f"exactly-once needs a topic in the input's cluster for {names}")
    if settings.delivery == "at-least-once":
        log.info("delivery is at-least-once, as asked")
        return False
    if "output" in outside:
        log.info("delivery is at-least-once: the output is outside the input's cluster")
        return False
    exceptions = f", but at-least-once outside the input's cluster: {names}" if outside else ""
    log.info("delivery is exactly-once%s", exceptions)
    return True


def _default_group(source: Address, output: str, other_cluster: str | None) -> str:
    """Named for both ends, so that a trial run into another output takes nobody's partitions."""
    if is_kafka(output):
        name = parse_address(output).topic + (f".{other_cluster}" if other_cluster else "")
    elif output == STANDARD_STREAM:
        name = "stdout"
    else:
        name = f"file-{hashlib.sha256(bytes(Path(output).resolve())).hexdigest()[:8]}"
    return f"streamreject.{source.topic}.to.{name}"
