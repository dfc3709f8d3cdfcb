"""A real Prometheus scrapes real Kafka workers."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from tests.kafka.harness import Topics, Worker, records, wait_until
from tests.support.broker import free_ports
from tests.support.tools import unavailable

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/prometheus/rules.yaml"
DASHBOARD = ROOT / "deploy/grafana/dashboard.json"


class Prometheus:
    def __init__(self, program, folder, port, worker_ports):
        targets = [f"127.0.0.1:{number}" for number in worker_ports]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "fleet", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._address = f"127.0.0.1:{port}"
        command = [program, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address={self._address}", "--log.level=warn"]
        self._process = subprocess.Popen(command, cwd=folder)

    def close(self):
        self._process.kill()
        self._process.wait()

    def query(self, expression):
        """Each series' labels and value; none while Prometheus is starting."""
        url = f"http://{self._address}/api/v1/query?{urlencode({'query': expression})}"
        with suppress(URLError), urlopen(url) as response:
            series = json.load(response)["data"]["result"]
            return [(each["metric"], float(each["value"][1])) for each in series]
        return []

    def wait_for(self, expression):
        return wait_until(lambda: self.query(expression), f"Prometheus finds {expression}")


def metric_names(expression):
    """What is left of PromQL without its matchers, durations, groupings, calls and operators."""
    bare = re.sub(r"\{.*?\}|\[.*?\]|\b(by \(.*?\)|offset \w+|and\b|or\b|unless\b)", " ", expression)
    return set(re.findall(r"\b[a-zA-Z_]\w*\b(?! *\()", bare)) - {"sum", "max", "count"}


@pytest.fixture
def program():
    path = f"{ROOT / '.cache/tools/bin'}{os.pathsep}{os.environ['PATH']}"
    return shutil.which("prometheus", path=path) or unavailable(
        "Prometheus is needed: run .ci/install-tools, or put prometheus on PATH"
    )


def test_the_dashboard_and_rules_see_an_incident_across_a_move_of_the_monitor(
    program, broker, model, model_path, digits, tmp_path
):
    topics = Topics(broker)
    port, *worker_ports = free_ports(3)
    with ExitStack() as stack:
        workers = {}
        for number in worker_ports:
            flags = "--create-topics", "--http", number
            worker = Worker(topics.run_arguments(model_path, "kafka-python", *flags), tmp_path)
            stack.callback(lambda worker=worker: print(worker.log))
            stack.callback(worker.kill)
            workers[f"127.0.0.1:{number}"] = worker
        prometheus = Prometheus(program, tmp_path, port, worker_ports)
        stack.callback(prometheus.close)
        for worker in workers.values():
            worker.wait_for_log("reading kafka://")
        prometheus.wait_for("sum(streamreject_ready) == 2")
        wait_until(lambda: topics.members() == 2, "both workers have joined")

        topics.feed(records(digits.foreign, 2000))
        prometheus.wait_for("sum(streamreject_glyphs_total) == 2000")
        prometheus.wait_for("sum(streamreject_lag_messages) == 0")
        prometheus.wait_for(f'count(streamreject_model_info{{model="{model.id}"}}) == 2')
        prometheus.wait_for('ALERTS{alertname="StreamrejectIncident", kind="foreign_rise"}')

        dashboard = json.loads(DASHBOARD.read_text())
        panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        [group] = yaml.safe_load(RULES.read_text())["groups"]
        for expression in panels + [rule["expr"] for rule in group["rules"]]:
            assert metric_names(expression), expression
            for name in metric_names(expression):
                prometheus.wait_for(name)
        for expression in panels:
            prometheus.wait_for(
                expression.replace("$job", "fleet").replace("$__rate_interval", "1m")
            )
        [fleets] = [each for each in dashboard["templating"]["list"] if each["name"] == "job"]
        prometheus.wait_for(re.fullmatch(r"label_values\((\w+), job\)", fleets["query"])[1])

        [(holder, _)] = prometheus.wait_for("streamreject_alerts_firing == 1")
        workers.pop(holder["instance"]).kill()
        [heir] = workers
        state = f'streamreject_alerts_firing{{instance="{heir}", kind="foreign_rise"}}'
        assert [value for _, value in prometheus.wait_for(state)] == [1]
        topics.feed(records(digits.X_test, 10_000, start=2000))
        prometheus.wait_for("max(streamreject_alerts_firing) == 0")
    assert [alert["state"] for alert in topics.events("alert")] == ["firing", "resolved"]
