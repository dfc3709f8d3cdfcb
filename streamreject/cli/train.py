"""`streamreject train`."""

from pathlib import Path
from typing import Annotated

import typer

from streamreject.cli import model_options
from streamreject.cli.feedback import plain_warnings, progress_bar
from streamreject.cli.model_options import CALIBRATION, check_output, flag
from streamreject.cli.options import given


def train(
    tables: Annotated[list[Path], typer.Argument(help="Natives.", metavar="TABLE...")],
    output: model_options.Output,
    architecture: Annotated[str, flag("Default: auto.", metavar="NAME")] = "auto",
    base: Annotated[str | None, flag("svm (the default) or forest.")] = None,
    label: model_options.Label = "label",
    seed: Annotated[int, flag("The same seed gives the same model.", min=0, max=2**32 - 1)] = 0,
    native_loss: model_options.NativeLoss = None,
    uncalibrated: model_options.Uncalibrated = False,
    per_class: model_options.PerClass = None,
    max_error: model_options.MaxError = None,
    group: Annotated[
        str | None, flag("The column of writers or documents.", panel=CALIBRATION, metavar="COLUMN")
    ] = None,
) -> None:
    """Train a model on native glyphs alone."""
    from streamreject.learn import training
    from streamreject.learn.summary import describe_model
    from streamreject.tables import read_table

    parameters = model_options.promise(native_loss, uncalibrated, max_error, per_class)
    parameters |= given(base=base, random_state=seed)
    check_output(output, tables)
    natives = read_table(tables, label=label, group=group)
    with progress_bar() as progress, plain_warnings():
        model = training.train(natives, None, architecture, progress=progress, **parameters)
    model.save(output)
    typer.echo(describe_model(model))
