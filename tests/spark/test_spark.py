"""Real Spark with two executor processes. Each query takes seconds, so each test has few."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kafka import KafkaAdminClient, KafkaProducer

from streamreject import MonitorSettings, StreamRejectError
from streamreject.monitor import Monitor
from tests.support.maven import resolve_jars
from tests.support.tools import unavailable

try:
    import pyspark
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as F

    from streamreject_spark import apply_model, tallies
except ImportError:
    unavailable('Spark is needed: pip install ".[spark]"')

COUNTS = ("count", "accepted", "foreign", "ambiguous", "invalid")
START = 1_798_761_600_000


@pytest.fixture(scope="module")
def spark(java, tmp_path_factory):
    coordinates = f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}"
    jars = resolve_jars("spark-kafka", [coordinates])
    # Spark's workers write under SPARK_HOME, which should not be the installed package.
    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    quick_start = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
    }
    for process in ("driver", "executor"):
        settings[f"spark.{process}.extraClassPath"] = f"{home}/jars/*{os.pathsep}{jars}/*"
        settings[f"spark.{process}.extraJavaOptions"] = quick_start
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def records(digits):
    """Natives, foreign patterns and three bad records, ten a second."""
    vectors = [*digits.X_test.tolist(), *digits.foreign.tolist()]
    vectors[7], vectors[8], vectors[9] = vectors[7][:-1], None, [float("nan"), *vectors[9][1:]]
    return [
        {"id": f"g{i}", "features": vector, "ts": START + 100 * i, "source": f"scanner-{i % 2}"}
        for i, vector in enumerate(vectors)
    ]


@pytest.fixture
def run(cli, model_path, tmp_path):
    """The outcomes and the windows that `streamreject run` makes of some lines."""

    def run(lines, *options):
        source, metrics = tmp_path / "in.jsonl", tmp_path / "metrics.jsonl"
        source.write_text("".join(f"{line}\n" for line in lines))
        result = cli("run", model_path, source, "--metrics", metrics, *options)
        assert result.exit_code == 0, result.stderr
        events = map(json.loads, metrics.read_text().splitlines())
        return list(map(json.loads, result.stdout.splitlines())), window_counts(events)

    return run


def window_counts(events):
    return [[event[name] for name in COUNTS] for event in events if event["type"] == "window"]


def decision(outcome):
    """An outcome without its p-value, which may vary a little with the batch."""
    fields = ("status", "label", "reason", "candidates", "model")
    glyphs = [decision(glyph) for glyph in outcome.get("glyphs") or ()]
    return [outcome.get(name) for name in fields], glyphs


def test_a_parquet_archive_gets_the_decisions_and_windows_of_run(
    spark, model_path, records, run, tmp_path
):
    table = pa.Table.from_pylist(records).rename_columns({"id": "glyph.id"})
    table = table.set_column(2, "ts", table["ts"].cast(pa.timestamp("ms", "UTC")))
    archive = tmp_path / "archive"
    archive.mkdir()
    # Spark reads the larger file first, so the tallies come out of order.
    pq.write_table(table[:200], archive / "early.parquet")
    pq.write_table(table[200:], archive / "late.parquet")
    frame = spark.read.parquet(str(archive))
    assert frame.rdd.getNumPartitions() == 2

    scored = apply_model(model_path, frame, fields={"id": "glyph.id"}).persist()
    rows = sorted(scored.collect(), key=lambda row: row.ts)
    monitor = Monitor(MonitorSettings(window="15s"))
    events = [event for tally in tallies(scored) for event in monitor.fold(tally)]

    expected, windows = run(map(json.dumps, records), "--window", "15s")
    assert {outcome["status"] for outcome in expected} == {"accepted", "rejected", "invalid"}
    assert [row["glyph.id"] for row in rows] == [outcome["id"] for outcome in expected]
    for row, outcome in zip(rows, expected, strict=True):
        assert row.outcome.id == outcome["id"]
        assert decision(row.outcome.asDict(recursive=True)) == decision(outcome)
        assert decision(json.loads(row.outcome_json)) == decision(outcome)
        assert row.outcome.p_native == pytest.approx(outcome.get("p_native"), abs=0.01)
    assert len(windows) > 2
    assert window_counts(events + monitor.finish()) == windows


def test_feature_columns_are_matched_by_name_and_predicted_is_honoured(spark, model, digits):
    X = digits.X_test[:50]
    predicted = [None, *digits.y_test[:49].astype(int).tolist()]  # mostly another glyph's label
    columns = dict(reversed(list(zip(model.feature_names, X.T.tolist(), strict=True))))
    frame = spark.createDataFrame(pa.table(columns | {"predicted": predicted}))
    frame = frame.withColumn(model.feature_names[3], F.col(model.feature_names[3]).cast("string"))

    labels = [row.label for row in apply_model(model, frame).select("outcome.label").collect()]

    assert labels == model.decide(X, predicted).labels.tolist()
    assert labels != model.decide(X).labels.tolist()


def test_a_kafka_stream_gets_the_decisions_of_run(spark, broker, model, records, run, tmp_path):
    good = [record["features"] for record in records[10:13]]
    lines = [json.dumps(record).replace('"features"', '"vector"') for record in records]
    lines += ["{not json", json.dumps({"id": 17, "glyphs": [*good, [1.0]], "meta": {"page": 2}})]
    admin = KafkaAdminClient(bootstrap_servers=broker.address)
    admin.create_topics({"spark-glyphs": {"num_partitions": 2, "replication_factor": 1}})
    admin.close()
    producer = KafkaProducer(bootstrap_servers=broker.address)
    for i, value in enumerate([*map(str.encode, lines), None]):
        producer.send("spark-glyphs", value, key=str(i).encode(), partition=i % 2)
    producer.close()

    stream = spark.readStream.load(
        format="kafka",
        subscribe="spark-glyphs",
        startingOffsets="earliest",
        maxOffsetsPerTrigger=len(lines) // 2 + 10,
        **{"kafka.bootstrap.servers": broker.address},
    )
    scored = apply_model(model, stream, fields={"features": "vector"})
    with pytest.raises(StreamRejectError, match="foreachBatch"):
        next(tallies(scored))
    rows, folded = [], []

    def deliver(batch, _):
        batch.persist()
        rows.extend(batch.collect())
        folded.extend(tallies(batch))
        batch.unpersist()

    writer = scored.writeStream.foreachBatch(deliver).trigger(availableNow=True)
    assert writer.start(checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination(600)

    *outcomes, tombstone = (row.outcome for row in sorted(rows, key=lambda row: int(row.key)))
    expected, _ = run(lines, "--field", "features=vector")
    assert [decision(o.asDict(recursive=True)) for o in outcomes] == list(map(decision, expected))
    assert (outcomes[-1].id, json.loads(outcomes[-1].meta)) == ("17", {"page": 2})
    assert tombstone.status == "invalid"
    assert tombstone.id == f"spark-glyphs:{len(lines) % 2}:{len(lines) // 2}"
    assert {place for tally in folded for place in tally.places} == {
        "spark-glyphs:0",
        "spark-glyphs:1",
    }
    glyphs = [glyph for outcome in expected for glyph in outcome.get("glyphs", [outcome])]
    counted = Counter(glyph.get("reason", glyph["status"]) for glyph in glyphs)
    counted.update(invalid=1, count=len(glyphs) + 1)
    monitor = Monitor(MonitorSettings(window="100000"))
    events = [event for tally in folded for event in monitor.fold(tally)] + monitor.finish()
    assert window_counts(events) == [[counted[name] for name in COUNTS]]


@pytest.mark.parametrize(
    ("schema", "fields", "message"),
    [
        ("x0 double, x1 double", {}, "missing 'x2'"),
        ("features array<string>", {}, "not an array of numbers"),
        ("features array<float>", {"id": "name"}, "no column 'name'"),
        ("features array<float>", {"glyphs": "features"}, "use JSON messages"),
        ("value binary", {"colour": "c"}, "cannot map the field 'colour'"),
        ("features array<float>, Outcome int", {}, "already has a column 'Outcome'"),
    ],
)
def test_a_frame_that_cannot_work_is_refused_before_any_job(spark, model, schema, fields, message):
    with pytest.raises(StreamRejectError, match=message):
        apply_model(model, spark.createDataFrame([], schema), fields)
