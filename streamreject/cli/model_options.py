"""Options that `train`, `calibrate` and `evaluate` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streamreject.cli.options import given
from streamreject.errors import StreamRejectError

CALIBRATION = "Calibration"


def flag(text: str, *names: str, panel: str | None = None, **extra: Any) -> Any:
    """An option that, unlike those of `run`, the environment cannot set."""
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **extra)


Output = Annotated[Path, flag("The model file to write.", "--output", "-o", metavar="MODEL")]
Label = Annotated[str, flag("The column of labels, if not 'label'.", metavar="COLUMN")]
NativeLoss = Annotated[
    float | None,
    flag("The share of natives that may be rejected as foreign, as in 0.03.", panel=CALIBRATION),
]
Uncalibrated = Annotated[
    bool,
    flag("Keep the paper's own rule, whatever it loses.", "--uncalibrated", panel=CALIBRATION),
]
MaxError = Annotated[
    float | None,
    flag("The share of accepted natives that may be mislabelled.", panel=CALIBRATION),
]
PerClass = Annotated[
    bool | None,
    flag("Hold each class to the native loss.", "--per-class/--overall", panel=CALIBRATION),
]


def promise(
    native_loss: float | None, uncalibrated: bool, max_error: float | None, per_class: bool | None
) -> dict[str, Any]:
    """The parts of the promise that the user set."""
    asked = given(native_loss=native_loss, max_error=max_error, per_class=per_class)
    if uncalibrated and (native_loss is not None or per_class):
        raise StreamRejectError("--uncalibrated goes with neither --native-loss nor --per-class")
    return asked | {"native_loss": None} if uncalibrated else asked
