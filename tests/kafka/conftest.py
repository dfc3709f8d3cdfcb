import pytest

from tests.kafka.harness import CLIENTS, Topics, Worker


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def topics(broker):
    return Topics(broker)


@pytest.fixture
def properties(tmp_path):
    """Writes a client.properties, and returns the arguments that name it."""

    def write(text):
        path = tmp_path / f"client-{len(list(tmp_path.glob('*.properties')))}.properties"
        path.write_text(text)
        return "--kafka-config", path

    return write


@pytest.fixture
def drain(cli, model_path, topics, client):
    """Runs a worker in this process, to the end of the input."""

    def run(*more, model=model_path, expect=0, listener="PLAINTEXT"):
        flags = "--until-end", "--create-topics", *more
        result = cli(*topics.run_arguments(model, client, *flags, listener=listener))
        assert result.exit_code == expect, result.stderr
        return result

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts a worker process that does not outlive the test."""
    workers = []

    def start(arguments, *faults):
        workers.append(Worker(arguments, tmp_path, faults))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        print(worker.log)  # pytest shows it if the test failed


@pytest.fixture
def start(spawn, model_path, topics, client):
    """Starts a worker on the test's topics."""

    def start_worker(*more, model=model_path, faults=()):
        return spawn(topics.run_arguments(model, client, "--create-topics", *more), *faults)

    return start_worker
