"""What the command makes of a file, as a run shows it."""

import numpy as np
import pandas as pd

from truelabel import workflow


def fit(path, **options):
    return workflow.fit(path, **{"label": "label", "out": path.parent / "run", "encoder": None} | options)


def save_columns(path, delimiter=",", **columns):
    """Write some columns beside a label, and beside one column that any model can learn from."""
    frame = pd.DataFrame(columns)
    frame = pd.concat([frame] * (8 // len(frame) + 1), ignore_index=True)
    frame = frame.assign(other=np.arange(len(frame)) % 5, label=np.arange(len(frame)) % 2)
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, sep=delimiter, index=False)
    return path


def shown(run):
    """Return the typed columns of a run, whether it holds them or left them in their file."""
    return run.audit.data.take(np.arange(len(run.audit.data)))
