"""The built package, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_runs_its_main_job_without_the_extras(tmp_path):
    site, pip = tmp_path / "site", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-compile", "--target", site, *tmp_path.glob("*.whl")], check=True
    )
    code = (
        "import sys, truelabel; from truelabel import workflow;"
        "workflow.demo(out='run'); workflow.predict('run', 'run/digits.csv', out='new.csv');"
        "print(truelabel.__file__, *(name in sys.modules for name in ('torch', 'transformers', 'cleanlab')))"
    )
    shown = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert shown.split() == [str(site / "truelabel" / "__init__.py"), "False", "False", "False"]
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["verdicts"]["wrong"] > 100
    assert (tmp_path / "run" / "report.html").stat().st_size > 20_000
    assert (site / "bin" / "truelabel").exists()
