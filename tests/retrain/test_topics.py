"""`collect` and `report` on the side topics of a run, against a real broker."""

import numpy as np

from streamreject.tables import read_table
from tests.kafka.harness import Topics, records


def test_an_alert_is_collected_and_reported_from_topics(cli, broker, model_path, digits, tmp_path):
    topics = Topics(broker, partitions=1)
    topics.feed(records(np.concatenate([digits.X_test] * 4 + [digits.foreign]), 3100))
    run = topics.run_arguments(model_path, "kafka-python", "--until-end", "--create-topics")
    assert cli(*run).exit_code == 0
    alert = topics.events("alert")[0]

    rejected, metrics = (broker.url(topics.output + side) for side in (".rejected", ".metrics"))
    result = cli("collect", rejected, "--alert", alert["id"], "-o", tmp_path / "new.csv")
    assert result.exit_code == 0, result.stderr
    ids = read_table(tmp_path / "new.csv").ids.astype(int)
    assert len(ids) == 200
    assert ids.min() >= alert["ranges"][0]["first"] > 2000

    assert cli("report", metrics, "-o", tmp_path / "report.html").exit_code == 0
    assert alert["id"] in (tmp_path / "report.html").read_text("utf-8")
