"""Security, and mistakes that must end in one line that names them."""

import socket
import subprocess
import threading

import pytest
from confluent_kafka import admin

from streamreject.errors import StreamRejectError
from streamreject_kafka.access import client_named
from streamreject_kafka.properties import read_properties
from tests.kafka.harness import records, wait_until
from tests.support.broker import ADMIN, GUEST, PASSWORD

MODULES = "org.apache.kafka.common.security"


def scram(broker, user=ADMIN, password=PASSWORD, ca="ca.pem"):
    return f"""
        security.protocol=SASL_SSL
        sasl.mechanism=SCRAM-SHA-512
        sasl.jaas.config={MODULES}.scram.ScramLoginModule required \\
            username="{user}" \\
            password="{password}";
        ssl.truststore.type=PEM
        ssl.truststore.location={broker.folder / ca}
    """


def last_line(result):
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


LOGINS = {
    "SASL_SSL": scram,
    "SSL": lambda broker: (
        f"""
        security.protocol=SSL
        ssl.ca.location={broker.folder / "ca.pem"}
        ssl.keystore.type=PEM
        ssl.keystore.location={broker.folder / "client.pem"}
    """
    ),
    "SASL_PLAINTEXT": lambda _: (
        f"""
        security.protocol=sasl_plaintext
        sasl.mechanisms=PLAIN
        sasl.username={ADMIN}
        sasl.password={PASSWORD}
    """
    ),
}


@pytest.mark.parametrize("listener", LOGINS)
def test_secure_listeners(topics, drain, properties, digits, listener):
    topics.feed(records(digits.X_test, 30))
    result = drain(*properties(LOGINS[listener](topics.broker)), listener=listener)
    assert topics.audit(30) == {}
    assert PASSWORD not in result.output


def test_a_wrong_password_is_named_and_not_shown(topics, drain, properties):
    config = properties(scram(topics.broker, password="wrong-horse"))
    result = drain(*config, listener="SASL_SSL", expect=1)
    assert "authentication failed" in last_line(result)
    assert "wrong-horse" not in result.output


def test_an_untrusted_certificate_is_refused(topics, drain, properties):
    config = properties(scram(topics.broker, ca="stranger-ca.pem"))
    assert "certificate is not trusted" in last_line(drain(*config, listener="SASL_SSL", expect=1))


def test_librdkafka_checks_the_certificate_for_itself(topics, properties):
    _, path = properties(scram(topics.broker, ca="stranger-ca.pem"))
    servers = topics.broker.addresses["SASL_SSL"]
    with pytest.raises(StreamRejectError, match="TRANSPORT"):
        client_named("confluent").open_producer(
            servers, read_properties(path), {topics.input: 1000}, None
        )


def test_a_jks_truststore_gets_a_command_that_works(broker, topics, drain, properties, tmp_path):
    store, ca = tmp_path / "trust store.jks", broker.folder / "ca.pem"
    options = "-noprompt", "-storetype", "JKS", "-storepass", "changeit"
    subprocess.run(
        ["keytool", "-importcert", *options, "-keystore", store, "-file", ca], check=True
    )
    config = properties(scram(broker, ca=store) + "ssl.truststore.password=changeit")
    cause = last_line(drain(*config, listener="SASL_SSL", expect=1))
    assert "changeit" not in cause

    command = cause.partition("store with: ")[2]
    subprocess.run(command, shell=True, cwd=tmp_path, input=b"changeit\n", check=True)
    drain(*properties(scram(broker, ca=tmp_path / "ca.pem")), listener="SASL_SSL")


def test_the_documented_acls_are_enough(topics, drain, properties, digits):
    topics.feed(records(digits.foreign, 30))
    config = properties(scram(topics.broker, user=GUEST))
    cause = last_line(drain(*config, listener="SASL_SSL", expect=1))
    assert "check the ACLs" in cause
    assert topics.input in cause

    kinds, output = admin.ResourceType, topics.output
    needed = [
        (kinds.TOPIC, topics.input, "READ"),
        *((kinds.TOPIC, output, each) for each in ("WRITE", "DESCRIBE_CONFIGS", "CREATE")),
        (kinds.TOPIC, f"{output}.tallies", "READ"),
        (kinds.TOPIC, f"{output}.state", "READ"),
        (kinds.GROUP, f"streamreject.{topics.prefix}", "READ"),
        (kinds.TRANSACTIONAL_ID, f"streamreject.{topics.prefix}", "WRITE"),
    ]
    prefixed, allow = admin.ResourcePatternType.PREFIXED, admin.AclPermissionType.ALLOW
    acls = [
        admin.AclBinding(kind, name, prefixed, f"User:{GUEST}", "*", operation, allow)
        for kind, name, operation in needed
    ]
    for done in topics.admin.create_acls(acls).values():
        done.result()
    topics.create(f"{topics.prefix}.after")  # the broker applies changes in order
    drain(*config, listener="SASL_SSL")
    drain(*config, listener="SASL_SSL")  # and reads its state back
    assert topics.audit(30) == {}


def test_a_wrong_address_is_named(cli, model_path):
    threads = threading.active_count()
    with socket.socket() as reserved:  # bound, so that nobody else can be listening there
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        result = cli("run", model_path, f"kafka://{address}/in")
    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    assert f"{address}: cannot connect" in line
    wait_until(lambda: threading.active_count() <= threads, "the client's threads have ended")


def test_missing_topics_are_named(cli, model_path, topics, client):
    [line] = cli("run", model_path, topics.broker.url("nowhere")).stderr.splitlines()
    assert line.endswith("has no topic nowhere")
    [line] = cli(*topics.run_arguments(model_path, client)).stderr.splitlines()
    assert line.endswith(f"has no topic {topics.output}; create it, or pass --create-topics")


def test_the_input_is_never_an_output_under_another_address(topics, drain):
    twice = f"{topics.broker.address},{topics.broker.address}"
    result = drain("--invalid", f"kafka://{twice}/{topics.input}", expect=1)
    assert "would be used twice" in last_line(result)


def test_the_tally_topic_needs_one_partition(topics, drain):
    topics.create(f"{topics.output}.tallies", partitions=2)
    assert "must have one partition" in last_line(drain(expect=1))
