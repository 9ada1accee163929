"""Writes the tables of docs/keras.md from the rules: `python -m tests.keras.manual`."""

import pathlib

from tfshapecheck.keras import inputs, objectives

PAGE = pathlib.Path(__file__).parents[2] / "docs" / "keras.md"
MARK = "<!-- The tables below are written by `python -m tests.keras.manual`. -->\n"
SHOWN_AS = {"BaseImagePreprocessingLayer": "image augmentations", "IoU": "IoU and its variants"}


def table(header, rules):
    lines = [header, "|---|---|"]
    for rule in dict.fromkeys(rules.values()):
        names = [SHOWN_AS.get(name, name) for name, one in rules.items() if one is rule]
        lines.append(f"| {', '.join(names)} | {rule.__doc__} |")
    return "\n".join(lines)


def page():
    layers = table("| Layer, in 1D, 2D or 3D | Its inputs need |", inputs.RULES)
    others = table(
        "| Loss or metric, as a class or a function | Its target needs |", objectives.RULES
    )
    return f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n{layers}\n\n{others}\n"


if __name__ == "__main__":
    PAGE.write_text(page())
