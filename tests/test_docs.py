"""The examples of the README and the docs run, as do those of the release, and the options that they name exist."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.planted import customers, patterns, tickets
from truelabel.cli.commands import app
from truelabel.features.encoders.source import DEFAULTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:torchrun .* -m )?truelabel (\w+ .*--.*)", re.MULTILINE)
PLACEHOLDER = re.compile(r"\b(DATA|DIR|FILE)\b")
RELEASE, RELEASE_COMMIT = "0.1.0", "f77b7c1a4d03085fd56ca0dccb001e41bc790215"
NO_HISTORY = f"needs the git history of release {RELEASE}"


def released_pages():
    """Return the text of each page of the release by its name, or none outside a full clone."""

    def git(*words):
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, check=True).stdout.decode()

    try:
        paths = git("ls-tree", "--name-only", RELEASE_COMMIT, "README.md", "docs/").splitlines()
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {
        Path(path).name: git("show", f"{RELEASE_COMMIT}:{path}") for path in paths if path.endswith(".md")
    }


RELEASED = released_pages()


def each_page(find):
    """Run a test on the examples that `find` takes from each page, and on the release's where they differ."""
    found = {page.name: find(page.read_text("utf-8")) for page in PAGES}
    for name, text in RELEASED.items():
        if (examples := find(text)) not in found.values():
            found[f"{RELEASE}-{name}"] = examples
    cases = [pytest.param(examples, id=name) for name, examples in found.items() if examples]
    if not RELEASED:
        cases.append(pytest.param(None, id=RELEASE, marks=pytest.mark.skip(NO_HISTORY)))
    return pytest.mark.parametrize("examples", cases)


@pytest.mark.slow
@each_page(EXAMPLE.findall)
def test_the_examples_run(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, example in enumerate(examples, 1):
        exec(compile(example, f"example {number}", "exec"), names)
    assert set(names) > {"__name__", "__builtins__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def examples_of_the_command(text):
    lines = COMMAND.findall(text)
    return [shlex.split(line, comments=True) for line in lines if not PLACEHOLDER.search(line)]


def make_the_files_that_examples_name(folder):
    frame, truth, given = customers(200)
    frame.assign(Churn=given).to_csv(folder / "churn.csv", index=False)
    frame.to_csv(folder / "new.csv", index=False)
    pd.DataFrame({"row": range(30), "label": truth[:30]}).to_csv(folder / "answers.csv", index=False)
    texts, _, given = tickets(200)
    pd.DataFrame({"text": texts, "team": given}).to_csv(folder / "tickets.csv", index=False)
    images, kinds = patterns(40)
    paths = [f"photos/{kind}/{row}.png" for row, kind in enumerate(kinds)]
    for path, image in zip([*paths, "new-photos/0.png"], [*images, images[0]], strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        image.resize((16, 16)).save(folder / path)
    pd.DataFrame({"path": paths, "kind": kinds}).to_csv(folder / "items.csv", index=False)
    for name in ("cifar-train.npz", "cifar-test.npz"):
        np.savez(folder / name, x=[np.asarray(image.resize((8, 8))) for image in images], y=kinds)
    (folder / "mine.py").write_text(
        "import math, torch\n"
        "def network(shape, n): return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(math.prod(shape), n))\n"
        "def loss(n): return torch.nn.CrossEntropyLoss()\n"
    )


@pytest.mark.slow
@each_page(examples_of_the_command)
def test_the_commands_run(examples, tiny_encoders, tmp_path, monkeypatch, request):
    """On small files, with small encoders, one epoch, one process and a cluster on this machine."""
    make_the_files_that_examples_name(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)  # another test has a module of that name
    for medium in DEFAULTS:
        monkeypatch.setitem(DEFAULTS, medium, str(getattr(tiny_encoders, medium)))
    for words in map(list, examples):
        if "--scheduler" in words:
            words[words.index("--scheduler") + 1] = request.getfixturevalue("scheduler")
        if words[0] in ("fit", "train") and "--checked" not in words:
            shutil.rmtree("run", ignore_errors=True)
        done = CliRunner().invoke(app, words + ["--epochs", "1"] * (words[0] == "train"))
        assert done.exit_code == 0, f"truelabel {shlex.join(words)}: {done.output}"


@pytest.fixture
def scheduler():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local.scheduler_address


def test_the_docs_name_every_option_and_no_other():
    options = [
        {*p.opts, *p.secondary_opts} for command in get_command(app).commands.values() for p in command.params
    ]
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    named = set(re.findall(r"--[\w-]+", text))
    assert [names for names in options if min(names).startswith("--") and not names & named] == []
    assert set(re.findall(r"--[\w-]+", " ".join(COMMAND.findall(text)))) <= set().union(*options)


def test_the_modules_that_the_docs_run_exist():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    modules = set(re.findall(r"python -m ((?:benchmarks|tests)\.[a-z_.\d]*[a-z\d])", text))
    assert modules
    assert [name for name in modules if not find_spec(name)] == []
