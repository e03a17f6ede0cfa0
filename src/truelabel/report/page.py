"""Fill the report's templates."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import truelabel
from truelabel.report import wording
from truelabel.report.excerpt import Excerpt
from truelabel.report.gallery import make_gallery
from truelabel.report.review import Handout, review_data
from truelabel.report.summary import summarise
from truelabel.report.suspects import list_suspects, rows_to_list
from truelabel.review.judgement import Judgement
from truelabel.review.lists import list_sample


def render(
    judgement: Judgement,
    data: Any = None,
    *,
    title: str | None = None,
    ids: pd.Series | None = None,
    notices: Sequence[str] | None = None,
    handout: Handout | None = None,
    no_data: bool = False,
) -> str:
    """Return the report as one HTML page that needs no other file and makes no network request.

    Parameters
    ----------
    judgement : Judgement
        The result to show.
    data : DataFrame of shape (n_rows, n_columns), optional
        Values to show beside each suspect, matched by position. Cells that are `pathlib.Path` or bytes are
        shown as images. Anything with the length, ``shape`` and ``take`` of a DataFrame will do.
    title : str, optional
        What was audited, such as the name of a file.
    ids : Series of shape (n_rows,), optional
        A name for each row, matched by position.
    notices : sequence of str, optional
        Shown in place of the audit's own notices.
    handout : Handout, optional
        The sample to offer for checking. By default, the audit draws one.
    no_data : bool, default=False
        Show aggregates alone: no row, title or notice, and no name of a rare class.
    """
    page = _templates().get_template("page.html")
    notices = judgement.notices if notices is None else notices
    summary = summarise(judgement, name_rare=not no_data)
    if no_data:  # The template is given no value that it could let slip.
        return page.render(summary=summary, no_data=True, notices_left_out=len(notices))
    for name, values in (("data", data), ("ids", ids)):
        if values is not None and len(values) != summary.rows:
            raise ValueError(
                f"{name} has {len(values):,} rows but the audit has {summary.rows:,}. "
                "Pass the rows that were audited, in the same order."
            )
    handout = handout or Handout(list_sample(judgement, None))
    queue = judgement.queue()
    rows = rows_to_list(judgement, queue)
    excerpt = Excerpt.of(data, np.union1d(rows, handout.sample["row"].to_numpy(np.intp)))
    suspects = list_suspects(judgement, rows, excerpt, ids)
    return page.render(
        summary=summary,
        no_data=False,
        title=title,
        notices=notices,
        suspects=vars(suspects),
        columns_left_out=excerpt.columns_left_out,
        handout=handout,
        review=review_data(judgement, excerpt, ids, handout, queue[: len(suspects.rows)]),
        gallery=make_gallery(judgement, summary.mix_ups, queue, data, excerpt, ids),
    )


def render_inline(judgement: Judgement, data: pd.DataFrame | None = None) -> str:
    """Return the report in a frame of its own, whose styles and scripts cannot reach a notebook around it."""
    return _templates().get_template("inline.html").render(page=render(judgement, data))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters.update(percent=wording.percent, thousands="{:,}".format, with_code=_with_code)
    templates.globals.update(static=_static, wording=wording, version=truelabel.__version__)
    return templates


def _with_code(text: str) -> Markup:
    """Set what stands between backticks as code, word by word, so that no line breaks inside an option."""
    pieces = text.split("`")
    pieces[1::2] = [
        Markup(" ").join(map(Markup("<code>{}</code>").format, code.split())) for code in pieces[1::2]
    ]
    return Markup().join(pieces)


def _static(name: str) -> Markup:
    return Markup((files(__package__) / "static" / name).read_text(encoding="utf-8"))
