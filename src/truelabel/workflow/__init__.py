"""Each command as a Python function."""

from truelabel.store.model_file import load_model, save_model
from truelabel.store.pickles import load_pickle
from truelabel.workflow.applying import apply
from truelabel.workflow.auditing import audit
from truelabel.workflow.demonstration import demo
from truelabel.workflow.fitting import fit
from truelabel.workflow.predicting import predict
from truelabel.workflow.training import train

__all__ = ["apply", "audit", "demo", "fit", "load_model", "load_pickle", "predict", "save_model", "train"]
