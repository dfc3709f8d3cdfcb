"""The long proof of exactly-once delivery and flat memory: `python -m tests.kafka.soak`.

The test suite runs the same functions on a small scale.
"""

import argparse
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import load_digits

import streamreject
from tests.kafka.harness import CLIENTS, Topics, Worker, records, wait_until
from tests.support.broker import Broker
from tests.support.replicas import Replicas

SESSION_SECONDS = 6  # the least that a broker allows by default
FLAT_MEGABYTES = 40  # about one batch with all that is made of it
SOUND = "every input has one outcome, and the windows add up"


@dataclass
class Trial:
    topics: Topics
    model_path: Path
    client: str
    X: np.ndarray
    folder: Path

    def start(self, *more, faults=()):
        config = self.folder / "soak.properties"
        if not config.exists():
            config.write_text(f"session.timeout.ms={SESSION_SECONDS * 1000}")
        flags = "--create-topics", "--kafka-config", config, *more
        arguments = self.topics.run_arguments(self.model_path, self.client, *flags)
        return Worker(arguments, self.folder, faults)


class Chaos:
    """Scales 1 → 3 → 1, and strikes each blow while its share of the records is flowing."""

    def __init__(self, trial, seed=0, faults=()):
        self._trial, self._topics, self._faults = trial, trial.topics, faults
        self._random = random.Random(seed)
        self._workers = []
        self._fed = 0

    def run(self, count, kills, restarts=0, failovers=0):
        """What the audit finds wrong afterwards."""
        blows = [self._kill] * kills + [self._restart_broker] * restarts + [self._freeze]
        blows += [self._fail_over] * failovers
        self._random.shuffle(blows)
        steps = [self._scale_up, *blows, self._scale_down]
        try:
            self._add_worker()
            with ThreadPoolExecutor(1) as feeder:
                for number, step in enumerate(steps, 1):
                    # Most blows wait for a working group. The rest hit one that is recovering.
                    if step != self._kill or self._random.random() < 0.75:
                        self._settle()
                    feeding = feeder.submit(self._feed, count * number // len(steps))
                    time.sleep(self._random.random())
                    step()
                    feeding.result()
                    print(f"  {step.__name__.strip('_')}: {self._fed:,} fed", flush=True)
            self._settle()
            self._workers.pop().stop()
            self._add_worker("--until-end")  # which closes the last window
            assert self._workers[0].wait() == 0, self._workers[0].log
        except AssertionError:
            print(*(worker.log for worker in self._workers), sep="\n")
            raise
        finally:
            for worker in self._workers:
                worker.kill()
        return self._topics.audit(count)

    def _feed(self, total, slices=20):
        for end in np.linspace(self._fed, total, slices + 1).astype(int).tolist()[1:]:
            self._topics.feed(records(self._trial.X, end - self._fed, self._fed))
            self._fed = end
            time.sleep(1 / slices)

    def _settle(self):
        def is_settled():
            for worker in self._workers:
                assert worker.process.poll() is None, worker.log
            everyone_is_in = self._topics.members() == len(self._workers)
            return everyone_is_in and self._topics.committed() == self._fed

        wait_until(is_settled, "the group has caught up")

    def _add_worker(self, *more):
        self._workers.append(self._trial.start(*more, faults=self._faults))

    def _scale_up(self):
        self._add_worker()
        self._add_worker()

    def _scale_down(self):
        self._workers.pop(0).stop()
        self._workers.pop(0).stop()

    def _kill(self):
        self._workers.pop(self._random.randrange(len(self._workers))).kill()
        self._add_worker()

    def _freeze(self):
        worker = self._random.choice(self._workers)
        worker.freeze()
        wait_until(lambda: self._topics.members() == 2, "the frozen worker is expelled")
        worker.wake()

    def _restart_broker(self):
        self._topics.broker.stop()
        self._topics.broker.start()

    def _fail_over(self):
        self._topics.broker.stop()
        self._settle()  # on the nodes that are left
        self._topics.broker.start()


def memory_growth(trial, backlog, seconds):
    """For each phase, the worker's peak megabytes in its first half and in its second."""
    topics, fed = trial.topics, backlog
    topics.feed(records(trial.X, backlog), topics.producer(compression_type="lz4"))
    worker = trial.start()
    process = psutil.Process(worker.process.pid)

    def peak(is_over, work=lambda: time.sleep(0.05)):
        most = 0
        while not most or not is_over():
            assert worker.process.poll() is None, worker.log
            work()
            most = max(most, process.memory_info().rss >> 20)
        return most

    def half_the_time():
        deadline = time.monotonic() + seconds / 2
        return lambda: time.monotonic() > deadline

    def trickle():
        nonlocal fed
        topics.feed(records(trial.X, 100, fed))
        fed += 100
        time.sleep(0.02)

    try:
        first_half = peak(lambda: topics.committed() >= backlog // 2)
        peaks = {"backlog": (first_half, peak(lambda: topics.committed() >= backlog))}
        peaks["load"] = peak(half_the_time(), trickle), peak(half_the_time(), trickle)
        topics.wait_for(fed)
        peaks["idle"] = peak(half_the_time()), peak(half_the_time())
        worker.stop()
    finally:
        worker.kill()
    return peaks


def is_flat(peaks):
    return all(second - first < FLAT_MEGABYTES for first, second in peaks.values())


def check_chaos(trial, options):
    problems = Chaos(trial, options.seed).run(options.records, options.kills, options.restarts)
    return not problems, problems or SOUND


def check_failover(trial, options):
    """The same check on three brokers, which crash in turn."""
    failovers = options.failovers
    problems = Chaos(trial, options.seed).run(options.records, failovers, failovers=failovers)
    return not problems, problems or SOUND


def check_broken(trial, options):
    """The same check, on workers that commit before they write. It has to fail."""
    chaos = Chaos(trial, options.seed, faults=["commit-first"])
    problems = chaos.run(options.records, options.kills, options.restarts)
    return "lost" in problems, f"the audit found {problems}"


def check_memory(trial, options):
    peaks = memory_growth(trial, options.backlog, options.seconds)
    return is_flat(peaks), f"peak MB in each half: {peaks}"


CHECKS = {
    "chaos": (check_chaos, Broker),
    "failover": (check_failover, Replicas),
    "broken": (check_broken, Broker),
    "memory": (check_memory, Broker),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=CLIENTS)
    sizes = {"records": 10**6, "kills": 50, "restarts": 3, "backlog": 5 * 10**6, "seconds": 120}
    for name, default in (sizes | {"failovers": 9, "seed": 0}).items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args()

    X, y = load_digits(return_X_y=True)
    turned = np.rot90(X[:60].reshape(-1, 8, 8), axes=(1, 2)).reshape(-1, 64)
    stream = np.random.default_rng(0).permutation(np.vstack([X[1::2], turned])).astype(int)
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        model_path = Path(folder, "digits.srm")
        streamreject.train(X[::2], y[::2]).save(model_path)
        for name, client in product(options.checks, options.clients):
            check, brokers = CHECKS[name]
            with brokers() as broker:
                topics = Topics(broker, partitions=6)
                trial = Trial(topics, model_path, client, stream, Path(folder))
                passed, detail = check(trial, options)
            print(f"{'ok' if passed else 'FAILED'}: {name} on {client}: {detail}", flush=True)
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
