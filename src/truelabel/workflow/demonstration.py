"""The `demo` command."""

from pathlib import Path

import numpy as np
import pandas as pd

from truelabel.data.parse.notation import Conventions
from truelabel.store.folder import MODEL, RESULTS, check_folder
from truelabel.workflow.fitting import fit_model
from truelabel.workflow.inputs.dataset import Dataset
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.runs.lists import open_review
from truelabel.workflow.runs.run import Run, planted_facts, write_run

DATA = "digits.csv"
PLANTED = "planted.csv"
# Mistakes that a hurried reader might make: (true digit, given digit) and the share of that digit's rows.
MIX_UPS = {(4, 9): 0.25, (1, 7): 0.2, (3, 8): 0.15, (5, 6): 0.1, (7, 1): 0.1}
# And slips of the hand, to any other digit.
SLIPS = 0.03


def demo(*, out: str | Path = "truelabel-demo", seed: int = 0, progress: Progress = silent) -> Run:
    """Plant wrong labels in scikit-learn's handwritten digits, and run `fit` on them.

    Besides the files of `fit`, the folder gets the data as ``digits.csv`` and the changed rows as
    ``planted.csv``. The summary's ``planted`` tells how many there are, and how many were found.
    """
    from sklearn.datasets import load_digits  # slow to import, and no other command needs it

    from truelabel.noise import add_noise, symmetric_matrix

    out = Path(out)
    check_folder(out, [*RESULTS, MODEL, DATA, PLANTED])
    pixels, truth = load_digits(return_X_y=True, as_frame=True)
    pixels = pixels.loc[:, pixels.nunique() > 1].astype(int)
    matrix = symmetric_matrix(10, SLIPS)
    for (true, mistaken), share in MIX_UPS.items():
        matrix[true, [true, mistaken]] += -share, share
    given = add_noise(truth.to_numpy(), matrix, random_state=seed)
    rows = np.flatnonzero(given != truth)

    notice = f"For this demo, {len(rows)} wrong labels were planted in scikit-learn's handwritten digits."
    labels = pd.Series(given, name="digit").astype(str)
    reading = {"label": "digit", "sheet": None, "for_training": True, "only": list(pixels)}
    dataset = Dataset(out / DATA, labels, pixels, None, None, Conventions(), [notice], reading=reading)
    review = open_review(out, dataset)
    model = fit_model(review, seed, progress)

    progress("Writing the results")
    verdicts = model.audit_.rows["verdict"].iloc[rows]
    planted = pd.DataFrame({"row": rows, "true": truth[rows], "given": given[rows], "verdict": verdicts})
    found = planted_facts(verdicts)
    return write_run(
        review,
        model.audit_,
        model,
        facts={"command": "demo", "seed": seed, "planted": found},
        tables={DATA: pd.concat([labels, pixels], axis="columns"), PLANTED: planted},
    )
