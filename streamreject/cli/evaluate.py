"""`streamreject evaluate`."""

import json
import logging
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamreject.atomic import check_output, replacing
from streamreject.cli import model_options, options
from streamreject.cli.feedback import plain_warnings
from streamreject.cli.model_options import flag

log = logging.getLogger(__name__)


def evaluate(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    table: Annotated[
        Path,
        typer.Argument(help="Labelled natives. Images are also distorted, to estimate the leak."),
    ],
    foreign: Annotated[
        list[Path] | None, flag("Foreign patterns, or their images. Repeatable.", metavar="TABLE")
    ] = None,
    as_json: Annotated[bool, flag("Print JSON, with the curves.", "--json")] = False,
    report: Annotated[Path | None, flag("Write an HTML page.", metavar="FILE.html")] = None,
    label: model_options.Label = "label",
    ink: Annotated[
        Literal["auto", "dark", "light"], flag("The ink of images, as for `features`.")
    ] = "auto",
    trust: options.Trust = None,
) -> None:
    """Measure a model's native loss, error and leak on rows that it was not trained on."""
    from streamreject.engine.model import load
    from streamreject.learn import evaluation
    from streamreject.learn.samples import distortions, holds_images, read_sample
    from streamreject.learn.summary import describe_evaluation

    paths = list(dict.fromkeys(foreign or ()))
    if report:
        check_output(report, [model, table, *paths])
    loaded = load(model, trusted=trust or ())
    natives = read_sample(table, loaded, label, ink)
    made = distortions(table, ink) if holds_images(table) else {}
    names = Counter([*made, *(path.stem for path in paths)])
    real = {
        path.stem if names[path.stem] == 1 else str(path): read_sample(path, loaded, ink=ink)
        for path in paths
    }
    with plain_warnings():
        result = evaluation.evaluate(loaded, natives, real | made, synthetic=made.keys())
    if not result.foreign_sets:
        log.info("the leak is unknown: give --foreign, or the natives' images to estimate it from")
    if report:
        from streamreject.report import evaluation_page

        with replacing(report) as file:
            file.write(evaluation_page(result).encode())
    typer.echo(json.dumps(result.as_dict()) if as_json else describe_evaluation(result))
