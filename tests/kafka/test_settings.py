"""URLs and client.properties. No broker is needed."""

import pytest

from streamreject.errors import StreamRejectError
from streamreject_kafka.address import parse_address
from streamreject_kafka.properties import read_properties

PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SASL = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"


def test_a_url_may_list_servers():
    assert parse_address("kafka://a:1,[::1]:9092/x.y") == ("a:1,[::1]:9092", "x.y")


@pytest.mark.parametrize(
    "rest",
    ["host/topic", "host:9092", "host:99999/t", "host:1/a b", "host:1/a/b", "u:s3cret@h:1/t"],
)
def test_bad_urls_are_refused(rest):
    with pytest.raises(StreamRejectError) as refusal:
        parse_address(f"kafka://{rest}")
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "password"),
    [
        ('username="u" password="a b;=c"', "a b;=c"),
        ("password = 'it\"s' username = u", 'it"s'),
        (r'username="u" password="q\\"\\\\"', 'q"\\'),
    ],
)
def test_jaas_quoting(properties, options, password):
    read = read_properties(properties(f"{SASL}sasl.jaas.config={PLAIN} {options};")[1])
    assert (read.sasl_username, read.sasl_password.get_secret_value()) == ("u", password)
    assert password not in repr(read)


def test_a_cloud_providers_usual_file_is_taken(properties, caplog):
    _, path = properties(f"""
        # Required connection configs
        bootstrap.servers=broker.example:9092
        security.protocol=SASL_SSL
        sasl.jaas.config={PLAIN} username='key' password='s3cret';
        sasl.mechanism=PLAIN
        client.dns.lookup=use_all_dns_ips
        session.timeout.ms=45000
        acks=all
    """)
    assert read_properties(path).session_timeout_ms == 45_000
    assert "bootstrap.servers is overridden" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sasl.pasword=s3cret\nlinger.ms=5", "unsupported setting: sasl.pasword, linger.ms"),
        ("sasl.password=\ns3cret", "a line with no value"),
        ("acks=1", "acks can only be all"),
        ("isolation.level=read_uncommitted", "isolation.level can only be"),
        ("session.timeout.ms=s3cret", "session.timeout.ms"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI", "sasl.mechanism"),
        (f"{SASL}sasl.password=s3cret", "needs sasl.mechanism, and"),
        ("sasl.password=s3cret", "sasl.password has no effect"),
        (f'{SASL}sasl.jaas.config={PLAIN} password="s3cret"', "sasl.jaas.config must be"),
        ("security.protocol=SSL\nssl.ca.location=/no/such.pem", "cannot trust /no/such.pem"),
        ("security.protocol=SSL\nssl.keystore.location=/no/such.pem", "ssl.keystore.location"),
        ("a=\\u12", "not a properties file"),
    ],
)
def test_an_unusable_setting_is_named_and_no_secret_shown(properties, text, cause):
    with pytest.raises(StreamRejectError, match=cause) as refusal:
        read_properties(properties(text)[1])
    assert "s3cret" not in str(refusal.value)
