"""Three Kafka brokers on loopback, which keep every partition on all three."""

import secrets

from tests.support.broker import Broker

NODES = 3


class Replicas:
    """Stands in for a `Broker`. stop() crashes one node, the next each time, and two serve on."""

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        cluster_id = secrets.token_urlsafe(16)
        self._nodes += [_Node(self._nodes, cluster_id) for _ in range(NODES)]
        self.address = ",".join(node.address for node in self._nodes)
        self.clients = self._nodes[0].clients
        self._crashes = 0

    def __enter__(self) -> "Replicas":
        try:
            for node in self._nodes:  # none finishes starting without a quorum
                node.launch()
            for node in self._nodes:
                node.wait_until_started()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self._nodes:
            node.close()

    def url(self, topic: str, listener: str = "PLAINTEXT") -> str:
        return f"kafka://{','.join(node.addresses[listener] for node in self._nodes)}/{topic}"

    def stop(self) -> None:
        self._crashes += 1
        self._nodes[self._crashes % NODES].stop()

    def start(self) -> None:
        self._nodes[self._crashes % NODES].start()


class _Node(Broker):
    def __init__(self, nodes: list["_Node"], cluster_id: str) -> None:
        super().__init__()
        self._nodes, self._cluster_id = nodes, cluster_id

    def _quorum_options(self) -> list[str]:
        return [f"--cluster-id={self._cluster_id}"]

    def _settings(self) -> dict[str, object]:
        voters = [f"{n}@{node.addresses['CONTROLLER']}" for n, node in enumerate(self._nodes)]
        settings = super()._settings()
        del settings["controller.quorum.bootstrap.servers"]
        return settings | {
            "node.id": self._nodes.index(self),
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": NODES,
            "offsets.topic.replication.factor": NODES,
            "transaction.state.log.replication.factor": NODES,
            "min.insync.replicas": NODES - 1,
            "transaction.state.log.min.isr": NODES - 1,
            # So that leaders also move back, to a node that has returned, while records flow.
            "leader.imbalance.check.interval.seconds": 3,
        }
