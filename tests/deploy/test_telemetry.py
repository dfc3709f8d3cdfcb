import socket
import subprocess
import sys
import time
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamreject import StreamRejectError
from streamreject.monitor import Monitor
from streamreject.monitor.tally import NO_TIME
from streamreject.serve import telemetry as telemetry_module
from streamreject.serve.telemetry import Telemetry
from tests.support.broker import free_ports
from tests.support.tallies import tally


@pytest.fixture
def port():
    return free_ports(1)[0]


@pytest.fixture
def telemetry(port):
    with closing(Telemetry(str(port))) as serving:
        yield serving


def get(port, path):
    try:
        response = urlopen(f"http://127.0.0.1:{port}{path}")
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def metric(port, name):
    """A metric's samples by the value of its one label; under "" if it has none."""
    return {
        "".join(sample.labels.values()): sample.value
        for family in text_string_to_metric_families(get(port, "/metrics")[1])
        for sample in family.samples
        if sample.name == f"streamreject_{name}"
    }


def test_batches_add_up_by_status_and_class(telemetry, port):
    batch = tally(np.arange(20) < 3, invalid=np.arange(20) == 19)
    telemetry.observe_batch(batch, 0.004)
    telemetry.observe_batch(batch, 0.3)
    counts = {"accepted": 32, "foreign": 6, "ambiguous": 0, "invalid": 2}
    assert metric(port, "glyphs_total") == counts
    by_class = dict(zip("0123456789", [2, 2, 2, 4, 4, 4, 4, 4, 4, 2], strict=True))
    assert metric(port, "accepted_total") == by_class
    buckets = metric(port, "batch_seconds_bucket")
    assert [buckets[edge] for edge in ("0.0025", "0.005", "0.25", "1.0")] == [0, 1, 1, 2]
    assert metric(port, "batch_seconds_sum") == {"": pytest.approx(0.304)}


def test_delay_counts_each_glyph_that_has_a_time(telemetry, port):
    now = time.time_ns() // 1_000_000
    times = [NO_TIME, now + 10**9, now - 700_000, now - 700_000, 0]
    telemetry.observe_batch(tally(np.zeros(5, bool), time=times), 0.01)
    buckets = metric(port, "delay_seconds_bucket")
    assert [buckets[edge] for edge in ("0.01", "600.0", "3600.0", "+Inf")] == [1, 1, 3, 4]


def test_labels_stay_text_and_never_pile_up(telemetry, port, model):
    glyphs = ('"', "\\", "a\nb", "ಕ", "} 1", "NA", "007", ",", "=", "-")
    telemetry.observe_batch(tally(np.zeros(10, bool)), 0.01)
    telemetry.observe_batch(tally(np.zeros(10, bool), source=range(10), classes=glyphs), 0.01)
    assert metric(port, "accepted_total") == dict.fromkeys(glyphs, 1)
    assert "scanner" not in get(port, "/metrics")[1]

    telemetry.observe_lag({"in:0": 5, "in:1": 7})
    telemetry.observe_lag({"in:1": 2})
    assert metric(port, "lag_messages") == {"in:1": 2}

    telemetry.observe_model(model.replace(info={"other": True}))
    telemetry.observe_model(model)
    telemetry.observe_reload_failure()
    assert metric(port, "model_info") == {model.id: 1}
    assert metric(port, "model_reload_failures_total") == {"": 1}


def test_only_the_monitors_holder_reports_its_state(telemetry, port):
    monitor = Monitor()
    events = monitor.fold(tally(np.arange(5000) % 2 == 0))
    telemetry.observe_events(events)
    telemetry.observe_monitor(monitor.firing())
    assert metric(port, "alerts_firing") == {"foreign_rise": 1, "invalid_rise": 0}
    *_, window = (event for event in events if event["type"] == "window")
    assert metric(port, "foreign_share_lower_bound") == window["foreign_share_lower_bound"]

    telemetry.observe_monitor(None)
    assert metric(port, "monitor_active") == {"": 0}
    assert metric(port, "alerts_firing") == {}

    telemetry.observe_monitor([])
    assert metric(port, "alerts_firing") == {"foreign_rise": 0, "invalid_rise": 0}
    assert metric(port, "foreign_share_lower_bound") == {}


def test_probes_follow_the_loop(telemetry, port, monkeypatch):
    def statuses():
        return get(port, "/healthz")[0], get(port, "/readyz")[0]

    assert statuses() == (200, 503)
    telemetry.set_ready(True)
    assert statuses() == (200, 200)
    later = time.monotonic() + telemetry_module.STALL_SECONDS + 1
    monkeypatch.setattr(telemetry_module, "monotonic", lambda: later)
    assert statuses() == (503, 503)
    telemetry.heartbeat()
    assert statuses() == (200, 200)
    assert get(port, "/") == (404, "try /metrics, /healthz, /readyz\n")


def test_a_silent_client_blocks_nobody(telemetry, port):
    with socket.create_connection(("127.0.0.1", port)):
        assert get(port, "/healthz") == (200, "ok\n")
        telemetry.close()


def test_a_bare_port_means_loopback_and_a_busy_one_is_named(telemetry, port):
    with pytest.raises(StreamRejectError, match=rf"listen on 127\.0\.0\.1 port {port}: .*in use"):
        Telemetry(str(port))
    telemetry.close()
    Telemetry(f"127.0.0.1:{port}").close()


@pytest.mark.parametrize("address", ["", "http", "0", "70000", "http://127.0.0.1:9464", "[::1"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(StreamRejectError, match="expected PORT or HOST:PORT"):
        Telemetry(address)


def test_without_an_address_prometheus_is_not_even_imported():
    code = (
        "import sys; from streamreject.serve.telemetry import Telemetry; Telemetry(None).close();"
        "sys.exit('prometheus_client' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
