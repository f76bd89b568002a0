"""Runs the Python blocks of the manual, and redraws the pictures that they make.

    python docs/run_examples.py docs/cross-validation.md docs/judging.md

A block's figure is saved where the image link right after that block points.
"""

import re
import sys
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt

BLOCK = re.compile(
    r"^(?P<indent> *)```python\n(?P<code>.*?)^(?P=indent)```$(?:\s*!\[[^]]*\]\((?P<image>.*?)\))?",
    re.MULTILINE | re.DOTALL,
)


def run_page(page, picture_root):
    """Run a page's blocks in order in one namespace, and save their pictures under a folder."""
    plt.switch_backend("agg")
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start("code"))  # Keeps the page's line numbers.
        exec(compile(padding + textwrap.dedent(block["code"]), str(page), "exec"), namespace)
        if block["image"] and plt.get_fignums():
            target = picture_root / block["image"]
            target.parent.mkdir(parents=True, exist_ok=True)
            plt.savefig(target, dpi=90)
        plt.close("all")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        run_page(Path(name), Path(name).parent)
