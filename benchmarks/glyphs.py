"""Leak from glyph images, through our own features and the default model.

python benchmarks/glyphs.py FOLDER

FOLDER holds glyphs/NAME.npz, each with `images` and, for natives, `labels`.
"""

import argparse
from pathlib import Path

import numpy as np

import streamreject
from streamreject.glyphs import cross_out, extract_features, read_images, rotate

NATIVE_LOSS = 0.037  # that of the local SVM in Homenda et al., Table 1
NATIVE = ("test", "control_emnist_digits", "shifted_usps")
PAPER_LEAK = {"crossed": 22.6, "rotated": 31.7, "latin": 22.6, "kannada": 28.1}  # its Table 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder / "glyphs"

    train = read_images(folder / "train.npz")
    model = streamreject.train(
        extract_features(train.images), train.labels, native_loss=NATIVE_LOSS
    )

    def accepted(images):
        return 100 * model.decide(extract_features(images)).accepted.mean()

    print("| foreign set | leak, % | Homenda et al. |\n|---|---|---|")
    leaks = {name: accepted(read_images(folder / f"{name}.npz").images) for name in PAPER_LEAK}
    for name, leak in leaks.items():
        print(f"| {name} | {leak:.1f} | {PAPER_LEAK[name]} |")
    print(f"| mean | {np.mean([*leaks.values()]):.1f} | {np.mean([*PAPER_LEAK.values()]):.2f} |")
    for distortion in (cross_out, rotate):
        leak = accepted(distortion(read_images(folder / "test.npz").images))
        print(f"| test, by our `{distortion.__name__}` | {leak:.1f} | |")

    print("\n| native set | accepted, % | right among those, % |\n|---|---|---|")
    for name in NATIVE:
        natives = read_images(folder / f"{name}.npz")
        decisions = model.decide(extract_features(natives.images))
        right = (decisions.labels == np.array(natives.labels))[decisions.accepted]
        print(f"| {name} | {100 * decisions.accepted.mean():.1f} | {100 * right.mean():.2f} |")


if __name__ == "__main__":
    main()
