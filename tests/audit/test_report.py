import json
import re
import tempfile
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from truelabel import audit_labels, workflow

pytestmark = pytest.mark.filterwarnings("ignore:The probabilities look memorised")

MARKUP = "</script><b id=leak>&amp;<!--"


def audit_with_flips(classes, rows, flips):
    """An audit in which the first `flips` rows carry the next class's label."""
    truth = np.arange(rows) % len(classes)
    given = np.where(np.arange(rows) < flips, (truth + 1) % len(classes), truth)
    scores = np.exp(
        9 * np.eye(len(classes))[truth] + np.random.default_rng(0).normal(size=(rows, len(classes)))
    )
    labels = pd.Series(np.array(classes)[given], index=np.arange(rows)[::-1])
    return audit_labels(labels, scores / scores.sum(axis=1, keepdims=True), classes=classes)


@pytest.fixture(scope="module")
def audit():
    return audit_with_flips(["cat", "dog", MARKUP], rows=600, flips=60)


@pytest.fixture(scope="module")
def data():
    notes = [f"Zoë wrote note-{row:03d} {MARKUP}" for row in range(600)]
    return pd.DataFrame({"age": [None, *range(599, 0, -1)], MARKUP: notes})


def render(audit, data=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        audit.to_html(path := Path(folder, "report.html"), data, **options)
        return path.read_text("utf-8")


def audit_file(audit, data, folder, label="label", p=None, **options):
    """Return the report that the command writes on the same labels."""
    data.assign(**{label: audit.rows["given"].to_numpy()}).to_parquet(folder / "SECRET-file.parquet")
    pd.DataFrame(audit.posterior.to_numpy() if p is None else p, columns=audit.classes).to_parquet(
        folder / "p.parquet"
    )
    options |= {"label": label, "probabilities": folder / "p.parquet", "out": folder / "run"}
    return workflow.audit(folder / "SECRET-file.parquet", **options).folder / "report.html"


def listed_rows(page):
    return json.loads(re.search(r'id="suspect-rows">(.*?)</script>', page, re.DOTALL)[1])["rows"]


def test_each_suspect_stands_beside_its_own_data(audit, data):
    rows = listed_rows(render(audit, data))
    assert [row[0] for row in rows] == list(audit.ranking[:60])
    assert all(row[5] == data[MARKUP][row[0]] for row in rows)  # running text comes first


def test_data_of_another_length_is_refused(audit, data):
    with pytest.raises(ValueError, match="data has 599 rows but y has 600"):
        render(audit, data[1:])


def test_values_of_any_type_can_be_listed(audit):
    values = {"when": pd.NaT, "big": 2**62, "far": np.inf, "flag": True, "list": [[1, 2]] * 600, 7: pd.NA}
    row = listed_rows(render(audit, pd.DataFrame(values)))[0]
    assert row[5:] == [None, str(2**62), None, "True", "[1, 2]", None]


def test_an_empty_queue_is_no_all_clear():
    page = render(audit_with_flips(["cat", "dog"], rows=200, flips=0))
    assert "does not show that all are right" in page
    assert len(listed_rows(page)) == 25


def test_labels_that_cannot_be_judged_get_no_rate_and_no_matrix():
    rng = np.random.default_rng(0)
    page = render(audit_labels(rng.integers(2, size=500), rng.dirichlet([5, 5], size=500)))
    assert "<h1>These labels cannot be judged" in page
    assert "<table" not in page


def test_a_long_wide_queue_is_cut_and_the_page_says_so():
    audit = audit_with_flips(["cat", "dog"], rows=2000, flips=400)
    page = render(audit, pd.DataFrame("long " * 200, index=range(2000), columns=range(130)))
    assert len(page) < 1.1 * (2_000_000 + 100 * 10_000)
    assert f"the first {len(listed_rows(page))} of 400" in page
    assert "The last 30 columns of the data are not shown" in page


def test_with_many_classes_the_heat_map_keeps_the_mixed_up_ones():
    classes = [f"kind {number}" for number in range(150, 0, -1)]
    audit = audit_with_flips(classes, rows=3000, flips=5)
    page = render(audit)
    names = re.findall(r"kind \d+", re.search(r'id="matrix".*?</thead>', page, re.DOTALL)[0])
    names = list(dict.fromkeys(names))
    assert len(names) == 100
    assert names[-6:] == classes[5::-1]
    assert "100 most mixed-up of 150 classes" in page


@pytest.fixture
def page(browser, audit, data, tmp_path):
    """The report in a browser. Any error, or request beyond the page itself, fails the test."""
    path = audit_file(
        audit, data.assign(**{f"{MARKUP} list": [[1]] * 600}), tmp_path, label=f"{MARKUP} label"
    )
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert events == [path.as_uri()]


def cells(page, kind):
    return page.locator(f"#suspect-table td.{kind}").all_inner_texts()


@pytest.mark.slow
def test_text_from_the_data_stays_text(page):
    assert page.locator("#leak").count() == 0
    for selector in (
        ".subject",
        ".notices",
        "#by-class",
        ".gallery",
        "#suspect-table thead",
        "#suspect-table tbody",
    ):
        assert MARKUP in page.locator(selector).text_content()


@pytest.mark.slow
def test_suspects_can_be_paged_sorted_filtered_and_searched(page):
    assert page.inner_text("#shown") == "1\N{EN DASH}25 of 60"
    page.get_by_role("button", name="age", exact=True).click()
    assert cells(page, "number")[:2] == ["541", "542"]
    page.click("#next")
    page.click("#next")
    assert cells(page, "row")[-2:] == ["1", "0"]  # the row without an age comes last
    assert page.is_disabled("#next")

    page.select_option("#filter-given", "dog")
    assert cells(page, "given") == ["dog"] * 20
    page.fill("#search", "ZOE note-003")
    assert cells(page, "row") == ["3"]
    page.click("#clear")
    assert page.inner_text("#shown").endswith("of 60")


@pytest.mark.slow
def test_a_cell_of_the_heat_map_says_which_way_it_runs_and_lists_its_rows(page, audit):
    cell = page.locator("#matrix tbody tr", has_text="cat").locator("td").nth(2)
    cell.click()
    share, words = cell.get_attribute("title").split("%")
    assert words == " of true “cat” is given “dog”."
    assert float(share) == pytest.approx(100 * audit.noise_matrix.loc["cat", "dog"], abs=0.5)
    assert (cells(page, "given"), cells(page, "suggested")) == (["dog"] * 20, ["cat"] * 20)


@pytest.mark.slow
def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
def test_two_reports_work_in_a_notebook_and_leave_it_alone(browser, audit, data):
    page, with_data = browser.new_page(), copy(audit)
    with_data.data = data
    page.set_content(f"<h1>Notebook</h1>{with_data._repr_html_()}{audit._repr_html_()}")
    first, second = (page.frame_locator("iframe").nth(position) for position in (0, 1))
    first.locator("#search").fill("note-003")
    assert first.locator("#shown").inner_text().endswith("of 1")
    assert second.locator("#shown").inner_text().endswith("of 60")
    assert page.evaluate("[document.styleSheets.length, document.scripts.length]") == [0, 0]


class OnDisk:
    """The least that the report needs of the data."""

    def __init__(self, frame):
        self.shape, self.frame, self.asked = frame.shape, frame, set()

    def __len__(self):
        return self.shape[0]

    def take(self, rows):
        self.asked.update(rows)
        return self.frame.take(rows)


def test_only_the_listed_and_the_drawn_rows_are_read(audit, data):
    stored = copy(audit)
    stored.data = on_disk = OnDisk(data)
    assert render(stored) == render(audit, data)
    assert on_disk.asked == {*audit.ranking[:60], *audit.sample_to_check()["row"]}


def test_a_wide_table_is_read_in_parts_to_the_same_page(audit, data, set_bounds):
    whole = render(audit, data)
    set_bounds(TAKEN_CELLS=1)
    assert render(audit, data) == whole


def test_a_page_without_data_holds_no_cell_id_column_name_or_rare_label(tmp_path):
    classes, truth = np.array(["cat", "dog", "SECRET-label"]), np.arange(600) % 2
    given = np.concatenate([[2], 1 - truth[1:60], truth[60:]])
    audit = audit_labels(classes[given], p := 0.01 + 0.97 * np.eye(3)[truth], classes=classes)
    cells = [f"SECRET-cell number {row} here" for row in range(600)]
    data = pd.DataFrame({"SECRET-column": cells, "key": [f"SECRET-id-{row}" for row in range(600)]})
    markers = {"label", "column", "cell", "id", "file"}
    assert (
        set(re.findall(r"SECRET-(\w+)", audit_file(audit, data, tmp_path, p=p, id="key").read_text("utf-8")))
        == markers
    )
    page = audit_file(audit, data, tmp_path, p=p, id="key", no_data=True).read_text("utf-8")
    assert "SECRET" not in page
    assert "application/json" not in page
    assert all(part in page for part in ('id="matrix"', "Given <b>dog</b>", "(rare label 1)", "One notice"))


@pytest.mark.slow
def test_a_page_without_data_works_in_a_browser(browser, audit):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.set_content(render(audit, no_data=True))
    page.locator("#matrix tbody tr", has_text="cat").locator("td").nth(2).click()
    assert "of true “cat” is given “dog”" in page.inner_text("#matrix-reading")
    assert errors == []
