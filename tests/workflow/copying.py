"""A small table whose wrong labels are known, for the tests of corrected copies."""

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st

from truelabel import workflow

N_ROWS, OLD = 60, "y_before_truelabel"
TRUTH = np.arange(N_ROWS) % 2
QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=12, phases=[Phase.generate])
WRONG_ROWS = st.sets(
    st.sampled_from([0, 1, 2, 3, 4, 5, 6, 30, 31, N_ROWS - 2, N_ROWS - 1]), min_size=1, max_size=7
)
MODES = st.sampled_from(["drop", "relabel"])


def cycled(values):
    return [values[row % len(values)] for row in range(N_ROWS)]


class Case:
    """The test writes `data`, with the `given` labels in a column y, as two classes in their sorted order.

    `kept` are the rows that the copy has.
    """

    def __init__(self, tmp_path_factory, name, wrong, mode):
        self.data, self.mode, self.notices = tmp_path_factory.mktemp("copy") / name, mode, []
        is_wrong = np.isin(np.arange(N_ROWS), list(wrong))
        self.given, self.kept = TRUTH ^ is_wrong, np.flatnonzero(~is_wrong | (mode != "drop"))

    def copy(self, name=None, label="y", **options):
        run = self.data.with_name("run")
        if not run.exists():
            np.save(probabilities := run.with_name("p.npy"), 0.001 + 0.998 * np.eye(2)[TRUTH])
            workflow.audit(self.data, label=label, probabilities=probabilities, out=run)
        out = self.data.with_name(name or f"copy{self.data.suffix}")
        self.notices = workflow.apply(run, self.data, out=out, wrong=self.mode, **options).notices
        return out
