"""`streamreject calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from streamreject.atomic import check_output
from streamreject.cli import model_options, options
from streamreject.cli.feedback import plain_warnings
from streamreject.cli.model_options import CALIBRATION, flag
from streamreject.errors import StreamRejectError


def calibrate(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    output: model_options.Output,
    table: Annotated[
        Path | None,
        typer.Argument(help="Natives that it was not trained on. Default: its stored scores."),
    ] = None,
    label: model_options.Label = "label",
    native_loss: model_options.NativeLoss = None,
    uncalibrated: model_options.Uncalibrated = False,
    per_class: model_options.PerClass = None,
    max_error: model_options.MaxError = None,
    no_max_error: Annotated[
        bool, flag("Drop the error limit.", "--no-max-error", panel=CALIBRATION)
    ] = False,
    trust: options.Trust = None,
) -> None:
    """Set a model's thresholds anew, without refitting. What is not given stays as it was."""
    from streamreject.engine.model import load
    from streamreject.learn import recalibration
    from streamreject.learn.summary import describe_model
    from streamreject.tables import read_table

    asked = model_options.promise(native_loss, uncalibrated, max_error, per_class)
    if no_max_error and asked.setdefault("max_error", None) is not None:
        raise StreamRejectError("give either --max-error or --no-max-error")
    check_output(output, [model, table], "model")
    old = load(model, trusted=trust or ())
    natives = table and read_table(table, label=label, feature_names=old.feature_names)
    with plain_warnings():
        new = recalibration.calibrate(old, natives, **asked)
    new.save(output)
    typer.echo(describe_model(new))
