"""What the calibration sees of each episode, beside what it should have said."""

import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calibration.episodes import Episode, load_episode, plan
from benchmarks.common import OUT
from truelabel.inference.calibration.calibrate import read_signs
from truelabel.inference.calibration.lean import lean_on_clusters
from truelabel.inference.calibration.levels import Signs
from truelabel.inference.calibration.suspicion import Suspicion
from truelabel.inference.infer import Inference

STORE = OUT / "episodes"
ROWS = 120  # of each episode, on which the row score is fitted
LEANS = np.linspace(0, 1, 6)  # the clusters' shares at which accuracy is measured


@dataclass(frozen=True)
class Observed:
    """A line for each episode, and some lines for its rows, whose `episode` is a position in the first."""

    episodes: pd.DataFrame
    rows: pd.DataFrame

    @property
    def signs(self) -> Signs:
        """The statistics of all episodes."""
        return Signs(*(self.episodes[name].to_numpy(float) for name in Signs._fields))


def observe_all(folder: Path, store: Path) -> Observed:
    """Return the observations, from the `store` if they are there. Remove them after a change to the inference."""
    if not (path := store / "observed.pickle").exists():
        episodes = filter(None, (load_episode(folder, store, *key) for key in plan(folder)))
        lines, rows = zip(*map(observe, episodes), strict=True)
        rows = pd.concat([each.assign(episode=number) for number, each in enumerate(rows)], ignore_index=True)
        path.write_bytes(pickle.dumps(Observed(pd.DataFrame(lines), rows.fillna(0))))
    return pickle.loads(path.read_bytes())


def observe(episode: Episode) -> tuple[dict, pd.DataFrame]:
    """Infer the noisiest belief of one episode."""
    scores = episode.scores
    with warnings.catch_warnings(action="ignore"):
        inference = Inference(scores, episode.y, episode.weight, next(iter(scores.held.values())).shape[1])
        sample, signs = read_signs(inference)
    true = episode.true[sample.rows]
    line = {name: getattr(episode, name) for name in ("source", "family", "group", "kind")} | signs._asdict()
    line |= {"true rate": sample.mean(sample.y != true), "informative": inference.noisiest.informative}
    for share in LEANS if signs.clusters else ():
        logits = lean_on_clusters(inference.clean[0], sample, share).logits(sample.scores)
        line[f"lean {share:.1f}"] = sample.mean(logits.argmax(axis=1) == true)

    suspicion, about = Suspicion.of(sample, signs, {}), (sample.scores, sample.p, sample.y, sample.disputes)
    rows = pd.DataFrame(suspicion.features(*about)) * (1 - suspicion.flips)
    rows = rows.assign(offset=suspicion.score(*about), wrong=sample.y != true, weight=sample.weight)
    evenly = np.unique(((np.arange(ROWS) + 0.5) * len(rows) / ROWS).astype(int))
    return line, rows.iloc[np.argsort(sample.disputes.wrong)[evenly]]
