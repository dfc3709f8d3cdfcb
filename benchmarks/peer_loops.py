"""The streams that an expert would build by hand round a peer from `peers.py`.

    python benchmarks/peer_loops.py file PEER INPUT OUTPUT
    python benchmarks/peer_loops.py confluent|quix PEER SERVERS INPUT_TOPIC OUTPUT_TOPIC

They keep no windows, detect no drift, write no side topics and check no input.
"""

import pickle
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import orjson

BATCH = 2000


def outcomes(peer, messages):
    """One outcome for each JSON message. The messages are all records, or all pages."""
    records = list(map(orjson.loads, messages))
    if "glyphs" not in records[0]:
        return _judged(peer, records)
    glyphs = iter(_judged(peer, [glyph for page in records for glyph in page["glyphs"]]))
    pages = []
    for page in records:
        own = list(islice(glyphs, len(page["glyphs"])))
        status = "accepted" if all(glyph["label"] for glyph in own) else "rejected"
        pages.append({"id": page["id"], "status": status, "glyphs": own})
    return pages


def _judged(peer, records):
    labels, accepted = peer.decide(np.array([record["features"] for record in records]))
    return [
        {"id": record["id"], "status": "accepted", "label": label}
        if is_accepted
        else {"id": record["id"], "status": "rejected", "label": None}
        for record, label, is_accepted in zip(records, labels, accepted.tolist(), strict=True)
    ]


def file(peer, source, target):
    with open(source, "rb") as lines, open(target, "wb") as output:
        while batch := list(islice(lines, BATCH)):
            output.write(b"\n".join([*map(orjson.dumps, outcomes(peer, batch)), b""]))


def confluent(peer, servers, source, target):
    """Exactly once: a transaction for whatever has arrived."""
    from confluent_kafka import Consumer, Producer

    common = {"bootstrap.servers": servers, "socket.nagle.disable": True, "log_level": 0}
    consumer = Consumer(
        common
        | {
            "group.id": target,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "fetch.queue.backoff.ms": 5,
        }
    )
    producer = Producer(common | {"transactional.id": target, "retry.backoff.ms": 2})
    producer.init_transactions()
    consumer.subscribe([source])
    while True:
        if (first := consumer.poll(0.2)) is None:
            continue
        more = BATCH // 200 if b'"glyphs"' in first.value()[:60] else BATCH
        messages = [first, *consumer.consume(more - 1, 0)]
        producer.begin_transaction()
        results = outcomes(peer, [message.value() for message in messages])
        for message, result in zip(messages, results, strict=True):
            producer.produce(target, orjson.dumps(result), message.key())
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()


def quix(peer, servers, source, target):
    from quixstreams import Application

    app = Application(
        servers,
        consumer_group=target,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        loglevel="ERROR",
    )
    stream = app.dataframe(app.topic(source))
    stream.apply(lambda record: _judged(peer, [record])[0]).to_topic(app.topic(target))
    app.run()


if __name__ == "__main__":
    loop, peer_path, *arguments = sys.argv[1:]
    loops = {"file": file, "confluent": confluent, "quix": quix}
    loops[loop](pickle.loads(Path(peer_path).read_bytes()), *arguments)
