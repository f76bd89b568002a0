"""The code in the README, the manual and the demo runs, and the links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
RUNNER = runpy.run_path(str(ROOT / "docs" / "run_examples.py"))


def pages(containing=""):
    chosen = [page for page in PAGES if containing in page.read_text(encoding="utf-8")]
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pages(containing="```python")
def test_every_python_block_runs(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert len(RUNNER["BLOCK"].findall(text)) == text.count("```python")
    monkeypatch.chdir(tmp_path)
    RUNNER["run_page"](page, tmp_path)


def test_the_runner_shares_one_namespace_and_reports_the_failing_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nzero = 0\n```\n\n- Then:\n  ```python\n  1 / zero\n  ```\n")
    with pytest.raises(ZeroDivisionError) as caught:
        RUNNER["run_page"](page, tmp_path)
    assert caught.traceback[-1].lineno + 1 == 7


@pages()
def test_links_within_the_project_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo_prints_its_report_and_saves_its_plots(tmp_path):
    command = [sys.executable, ROOT / "examples" / "titanic.py", tmp_path]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    accuracy, base_rate = re.search(r"Accuracy +(\S+) .* rate of (\S+)", printed).groups()
    assert float(accuracy) > float(base_rate) + 0.1
    saved = {path.stem for path in tmp_path.glob("*.png")}
    assert saved == {"path", "cv", "roc", "precision-recall", "calibration"}
