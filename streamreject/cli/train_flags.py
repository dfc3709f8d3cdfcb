"""From the flags of `train` to the parameters of estimators."""

import json
from pathlib import Path
from typing import Any

from streamreject.cli.options import given
from streamreject.errors import StreamRejectError
from streamreject.learn.selection import ForwardSelector
from streamreject.learn.training import estimator_class, is_rule
from streamreject.tables import GARBAGE, Table

_FLAGS = {"n_jobs": "--jobs", "one_per_class": "--one-model", "error_costs": "--error-cost"}
_FOR_BASES = {
    "C": ("svm",),
    "gamma": ("svm",),
    "trees": ("forest",),
    "tune": ("svm", "forest"),
    "n_jobs": ("svm", "forest"),
}
_TUNED = ("C", "gamma")


def share_out(
    asked: dict[str, Any], architecture: str, ambiguity: str | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The architecture's parameters, and its ambiguity rule's. Refuses any that neither uses."""
    takes = set(estimator_class(architecture)().get_params(deep=False))
    subject = f"the {architecture} architecture"
    if "base" in takes:
        base = asked.get("base", "svm")
        base = base if isinstance(base, str) else type(base).__name__
        takes -= {name for name, bases in _FOR_BASES.items() if base not in bases}
        subject += f" on the {base} base"
        if asked.get("tune") and (fixed := [name for name in _TUNED if name in asked]):
            raise StreamRejectError(f"--{fixed[0]} does not apply with --tune, which chooses it")
    rule_takes: set[str] = set()
    if ambiguity:
        if is_rule(architecture):
            raise StreamRejectError(f"--ambiguity does not apply to {subject}, itself such a rule")
        if not is_rule(ambiguity):
            raise StreamRejectError(
                f"--ambiguity takes chow, two-thresholds, parzen or kernel-pair, not {ambiguity!r}"
            )
        rule_takes = set(estimator_class(ambiguity)().get_params(deep=False))
    for name in asked:
        if name not in takes | rule_takes:
            spelling = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            raise StreamRejectError(f"{spelling} does not apply to {subject}")
    own = {name: value for name, value in asked.items() if name in takes}
    return own, {name: value for name, value in asked.items() if name not in takes}


def read_base(base: str | None, trusted: list[str] | None) -> Any:
    """The name of a compiled base, or the classifier in a skops file."""
    if base is None or base in ("svm", "forest"):
        return base
    if not Path(base).is_file():
        raise StreamRejectError(f"--base {base}: expected svm, forest or a .skops file")
    import skops.io  # slow to import, and only this base needs it

    try:
        unnamed = sorted(set(skops.io.get_untrusted_types(file=base)) - set(trusted or ()))
        if not unnamed:
            return skops.io.load(base, trusted=trusted or [])
    except Exception as error:  # rebuilding runs the estimator's own code, which may raise anything
        raise StreamRejectError(
            f"--base {base}: not an estimator saved by skops.io.dump ({error!r})"
        ) from error
    raise StreamRejectError(
        f"--base {base} holds types outside the safe list; if you trust the file, add "
        + " ".join(f"--trust {name}" for name in unnamed)
    )


def parse_tree(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise StreamRejectError(
            f'--tree: expected nested JSON pairs, such as [["a", "b"], "c"] ({error})'
        ) from error


def make_selector(count: int | None, max_correlation: float | None, seed: int) -> Any:
    if count is not None:
        return ForwardSelector(count, random_state=seed, **given(max_correlation=max_correlation))
    if max_correlation is not None:
        raise StreamRejectError("--max-correlation does not apply without --select")
    return None


def costs(pairs: list[str], natives: Table) -> list[float]:
    """The cost of mislabelling each class, in the order of the sorted labels."""
    labels = set() if natives.labels is None else set(natives.labels) - {None, GARBAGE}
    by_label = dict.fromkeys(sorted(labels), 1.0)
    for pair in pairs:
        label, _, cost = pair.rpartition("=")
        if label not in by_label:
            raise StreamRejectError(f"--error-cost {pair}: expected LABEL=COST, for a class")
        try:
            by_label[label] = float(cost)
        except ValueError:
            raise StreamRejectError(f"--error-cost {pair}: {cost!r} is not a number") from None
    return list(by_label.values())
