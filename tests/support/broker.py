"""A real Apache Kafka broker on loopback. `python -m tests.support.broker` runs one for you."""

import argparse
import contextlib
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.maven import missing_tools, resolve_jars

ARTIFACTS = ["org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36"]
START_SECONDS = 300

ADMIN, GUEST = "admin", "guest"  # SASL users; the guest may do only what an ACL allows
PASSWORD = "correct-horse-7"
SECURE_PROTOCOLS = ("SSL", "SASL_SSL", "SASL_PLAINTEXT")
SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class Broker:
    """One KRaft node. It keeps its data and ports over stop() and start(), until close().

    With `secure`, it also listens for mutual TLS and for SASL with and without TLS, and enforces
    ACLs. Its folder then holds ca.pem, client.pem (key and chain) and stranger-ca.pem.
    """

    def __init__(self, port: int | None = None, secure: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="streamreject-kafka-"))
        listeners = ["PLAINTEXT", "CONTROLLER", *(SECURE_PROTOCOLS if secure else ())]
        ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
        ports["PLAINTEXT"] = port or ports["PLAINTEXT"]
        self.addresses = {name: f"127.0.0.1:{number}" for name, number in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self.clients = contextlib.ExitStack()  # closed first, or they would go on dialling
        self._secure = secure
        self._config = self.folder / "server.properties"
        self._log = self.folder / "server.log"
        self._process: subprocess.Popen | None = None

    def __enter__(self) -> "Broker":
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def url(self, topic: str, listener: str = "PLAINTEXT") -> str:
        return f"kafka://{self.addresses[listener]}/{topic}"

    def start(self) -> None:
        self.launch()
        self.wait_until_started()

    def launch(self) -> None:
        if not self._config.exists():
            self._format()
        with self._log.open("wb") as log:
            command = _java("kafka.Kafka", self._config)
            self._process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)

    def wait_until_started(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in self._log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the broker did not start:\n{self._log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Stop as a crash would, with no word to the clients."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def wait(self) -> None:
        self._process.wait()

    def close(self) -> None:
        self.clients.close()
        self.stop()
        shutil.rmtree(self.folder)

    def _format(self) -> None:
        settings = self._settings() | (self._security_settings() if self._secure else {})
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        options = [*self._quorum_options(), f"--config={self._config}"]
        if self._secure:
            options += [
                f"--add-scram={mechanism}=[name={user},password={PASSWORD}]"
                for mechanism in SCRAM_MECHANISMS
                for user in (ADMIN, GUEST)
            ]
        command = _java("kafka.tools.StorageTool", "format", *options)
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"cannot format the broker's storage:\n{done.stdout}{done.stderr}")

    def _quorum_options(self) -> list[str]:
        return ["--standalone", f"--cluster-id={secrets.token_urlsafe(16)}"]

    def _settings(self) -> dict[str, object]:
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": self.addresses["CONTROLLER"],
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.addresses
            ),
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 2,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.cleaner.backoff.ms": 1000,
            "log.retention.ms": -1,  # or a periodic check deletes messages with made-up old times
            # After a crash the node must wait for its own old registration to expire.
            "broker.heartbeat.interval.ms": 1000,
            "broker.session.timeout.ms": 6000,
        }

    def _security_settings(self) -> dict[str, object]:
        import trustme

        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        trustme.CA().cert_pem.write_to_path(self.folder / "stranger-ca.pem")
        for name, identity in (("server", "127.0.0.1"), ("client", "client.test")):
            (self.folder / f"{name}.pem").write_bytes(_key_and_chain(authority, identity))

        modules = "org.apache.kafka.common.security"
        plain = f'{modules}.plain.PlainLoginModule required user_{ADMIN}="{PASSWORD}";'
        logins = {"plain": plain} | {
            mechanism.lower(): f"{modules}.scram.ScramLoginModule required;"
            for mechanism in SCRAM_MECHANISMS
        }
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "server.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "ca.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": f"RULE:^.*$/{ADMIN}/",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{ADMIN}",
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
            for listener in ("sasl_ssl", "sasl_plaintext")
            for mechanism, login in logins.items()
        }


def _key_and_chain(authority, identity: str) -> bytes:
    """A new certificate, with its key in PKCS #8: the only PEM form that Kafka reads."""
    from cryptography.hazmat.primitives import serialization as pem

    leaf = authority.issue_cert(identity)
    key = pem.load_pem_private_key(leaf.private_key_pem.bytes(), password=None)
    key_text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    return key_text + leaf.cert_chain_pems[0].bytes()


def _java(main_class: str, *arguments: object) -> list[str]:
    # A small heap and the quick compiler alone: the broker shares its cores with the tests.
    tuning = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    jars = resolve_jars("kafka", ARTIFACTS)
    return ["java", *tuning, "-cp", f"{jars}/*", main_class, *map(str, arguments)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a throwaway Kafka broker until stopped.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if advice := missing_tools():
        sys.exit(advice)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Broker(port) as broker:
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it.", flush=True)
        broker.wait()


if __name__ == "__main__":
    main()
