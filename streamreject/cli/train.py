"""`streamreject train`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from streamreject.atomic import check_output
from streamreject.cli import model_options, options
from streamreject.cli.feedback import plain_warnings, progress_bar
from streamreject.cli.model_options import CALIBRATION, flag
from streamreject.cli.options import given
from streamreject.errors import StreamRejectError

log = logging.getLogger(__name__)

BASE, SHAPE, RULES, FEATURES = "Bases", "Single architectures", "Ambiguity", "Feature selection"
_ARCHITECTURES = (
    "auto (the default); Homenda's global, local, embedded, clusters, one-class or centroid; "
    "Bounsiar's chow, two-thresholds, parzen or kernel-pair."
)


def train(
    tables: Annotated[list[Path], typer.Argument(help="Labelled natives.", metavar="TABLE...")],
    output: model_options.Output,
    architecture: Annotated[str, flag(_ARCHITECTURES, metavar="NAME")] = "auto",
    label: model_options.Label = "label",
    no_labels: Annotated[
        bool, flag("Only tell natives from foreign patterns.", "--no-labels")
    ] = False,
    seed: Annotated[
        int, flag("The same seed gives the same model.", min=0, max=2**32 - 1, metavar="N")
    ] = 0,
    native_loss: model_options.NativeLoss = None,
    uncalibrated: model_options.Uncalibrated = False,
    per_class: model_options.PerClass = None,
    max_error: model_options.MaxError = None,
    group: Annotated[
        str | None,
        flag("The column of writers or documents.", panel=CALIBRATION, metavar="COLUMN"),
    ] = None,
    folds: Annotated[
        int | None, flag("For cross-fitting. Default: 5 to 20.", panel=CALIBRATION)
    ] = None,
    holdout: Annotated[
        float | None, flag("Calibrate on this share of rows, and never fit it.", panel=CALIBRATION)
    ] = None,
    base: Annotated[
        str | None,
        flag("svm (the default), forest, or your classifier in FILE.skops.", panel=BASE),
    ] = None,
    trust: options.Trust = None,
    tune: Annotated[
        bool, flag("Choose the base's parameters by cross-validation.", "--tune", panel=BASE)
    ] = False,
    cost: Annotated[float | None, flag("The SVMs' cost.", "--C", panel=BASE)] = None,
    gamma: Annotated[float | None, flag("The SVMs' kernel width.", panel=BASE)] = None,
    trees: Annotated[int | None, flag("Trees in each forest.", panel=BASE)] = None,
    jobs: Annotated[
        int | None, flag("Fit this many at once. Default: every core.", panel=BASE, min=1)
    ] = None,
    subclasses: Annotated[int | None, flag("local: parts of each class.", panel=SHAPE)] = None,
    tree: Annotated[
        str | None, flag("embedded: the class tree, as nested JSON pairs of labels.", panel=SHAPE)
    ] = None,
    thin_to: Annotated[
        int | None, flag("embedded: keep rejectors of at most this many classes.", panel=SHAPE)
    ] = None,
    clusters: Annotated[int | None, flag("clusters: how many.", panel=SHAPE)] = None,
    one_model: Annotated[
        bool, flag("one-class, centroid: one for all classes.", "--one-model", panel=SHAPE)
    ] = False,
    nu: Annotated[float | None, flag("one-class: the share left outside.", panel=SHAPE)] = None,
    sharpness: Annotated[float | None, flag("one-class: of the kernel.", panel=SHAPE)] = None,
    ambiguity: Annotated[
        str | None,
        flag("One of Bounsiar's rules, behind the rejector.", panel=RULES, metavar="NAME"),
    ] = None,
    error_limit: Annotated[
        float | None, flag("The share of all patterns that the rule aims to err on.", panel=RULES)
    ] = None,
    reject_cost: Annotated[
        float | None, flag("The cost of a rejection, where an error costs 1.", panel=RULES)
    ] = None,
    error_cost: Annotated[
        list[str] | None,
        flag("The cost of mislabelling one class.", panel=RULES, metavar="LABEL=COST"),
    ] = None,
    select: Annotated[
        int | None, flag("Use at most this many features.", panel=FEATURES, min=1, metavar="N")
    ] = None,
    max_correlation: Annotated[
        float | None, flag("Between selected features. Default: 0.95.", panel=FEATURES)
    ] = None,
) -> None:
    """Train a model on native glyphs alone. By default it may lose 3% of them."""
    check_output(output, [*tables, Path(base) if base else None], "model")

    from streamreject.cli import train_flags
    from streamreject.learn import training
    from streamreject.learn.summary import describe_model
    from streamreject.tables import read_table

    asked = model_options.promise(native_loss, uncalibrated, max_error, per_class) | given(
        random_state=seed,
        folds=folds,
        holdout=holdout,
        base=train_flags.read_base(base, trust),
        tune=tune or None,
        C=cost,
        gamma=gamma,
        trees=trees,
        n_jobs=jobs,
        subclasses=subclasses,
        tree=train_flags.parse_tree(tree),
        thin_to=thin_to,
        clusters=clusters,
        one_per_class=False if one_model else None,
        nu=nu,
        sharpness=sharpness,
        error_limit=error_limit,
        reject_cost=reject_cost,
        error_costs=error_cost,
        selector=train_flags.make_selector(select, max_correlation, seed),
    )
    own, of_rule = train_flags.share_out(asked, architecture, ambiguity)

    natives = read_table(tables, label=label, group=group)
    if no_labels:
        natives = training.without_labels(natives)
    elif natives.labels is None and architecture == "auto":
        # A label column under another name would pass for a feature.
        raise StreamRejectError(
            "there is no column 'label': name yours with --label, or train with --no-labels"
        )
    if error_cost:
        (of_rule if ambiguity else own)["error_costs"] = train_flags.costs(error_cost, natives)
    if ambiguity:
        own["ambiguity"] = training.make_estimator(ambiguity, random_state=seed, **of_rule)
    with progress_bar() as progress, plain_warnings():
        model = training.train(natives, None, architecture, progress=progress, **own)
    model.save(output)
    log.info("wrote %s", output)
    typer.echo(describe_model(model))
