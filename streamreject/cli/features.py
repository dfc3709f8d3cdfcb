"""`streamreject features`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def features(
    images: Annotated[
        Path,
        typer.Argument(
            help="A folder of images (a subfolder for each class), one image, or an .npz archive."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .csv, .tsv, .parquet or .npz table, or .jsonl records."
        ),
    ],
    ink: Annotated[
        Literal["auto", "dark", "light"],
        typer.Option(help="The ink's tone. Say it if the images are cropped with no margin."),
    ] = "auto",
    distort: Annotated[
        Literal["cross-out", "rotate"] | None,
        typer.Option(help="Make the glyphs foreign first, for `evaluate --foreign`."),
    ] = None,
    seed: Annotated[int, typer.Option(help="For the distortion.", min=0)] = 0,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Name a damaged image and go on.")
    ] = False,
) -> None:
    """Turn glyph images into feature vectors."""
    from streamreject.atomic import check_output
    from streamreject.glyphs.export import export_features

    check_output(output, [images])
    export_features(
        images, output, ink=ink, distort=distort, seed=seed, skip_unreadable=skip_unreadable
    )
