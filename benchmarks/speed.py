"""The whole speed table: ratios from alternating runs, one thread each, on equal decisions.

make benchmark DATA=FOLDER [ARGS="--only process file"]
"""

import argparse
import tempfile
from functools import cache
from pathlib import Path

import scoring
import streams
import topics

from tests.support.broker import Broker

STREAMS = ("process", "file", "features")
KAFKA = ("kafka", "pages", "workers", "latency")
PARTS = (*scoring.PARTS, *STREAMS, *KAFKA)


def show(rows):
    for row in rows:
        target = f"{row.target}×" if row.target else ""
        figures = f"{row.ours:.1f} | {row.theirs:.1f} | {row.ratio:.1f}× | {target}"
        print(f"| {row.path} | {row.peer} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds vectors/ and glyphs/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cache", type=Path, help="a folder of your own to keep the models in")
    parser.add_argument("--runs", type=int, default=3, help="of each stream; others get more")
    parser.add_argument("--quix-python", default=".venv-quix/bin/python")
    arguments = parser.parse_args()
    data, only, runs = arguments.data, set(arguments.only), arguments.runs

    print("| path | peer | ours, µs | peer, µs | ratio | target |\n|---|---|---|---|---|---|")
    show(scoring.rows(data, tuple(only), arguments.cache))
    with tempfile.TemporaryDirectory() as folder:
        setup = cache(lambda: streams.Setup(data, Path(folder), arguments.cache))
        if "process" in only:
            show(streams.process_rows(setup(), 2 * runs + 1))
        if "file" in only:
            show(streams.file_rows(setup(), runs))
        if "features" in only:
            show(streams.feature_rows(data, 2 * runs + 1))
        if only.intersection(KAFKA):
            with Broker() as broker:
                bench = topics.Bench(setup(), broker)
                if "kafka" in only:
                    show(topics.record_rows(bench, setup(), runs, arguments.quix_python))
                if "pages" in only:
                    show(topics.page_rows(bench, setup(), runs))
                if "workers" in only:
                    show(topics.worker_rows(bench, setup(), runs))
                if "latency" in only:
                    print("", *topics.latency_lines(bench, runs), sep="\n", flush=True)
    if "svm" in only:
        ours, best = scoring.product_rates(data, arguments.cache)
        print(f"\nThe SVM scorer does {ours:.0f} GFLOP/s, {ours / best:.0%} of {best:.0f}.")


if __name__ == "__main__":
    main()
