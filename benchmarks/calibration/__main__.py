"""Make the episodes and write the package's coefficients: ``python -m benchmarks.calibration DATA``."""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.calibration.fitting import fit_all
from benchmarks.calibration.observed import STORE, observe_all
from truelabel.inference import calibration


def main() -> None:
    """Fit to all episodes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark data")
    observed = observe_all(parser.parse_args().data, STORE)
    path = Path(calibration.__file__).with_name("coefficients.json")
    path.write_text(
        json.dumps(fit_all(observed, np.ones(len(observed.episodes), dtype=bool)), indent=1) + "\n"
    )
    print(
        f"Wrote {path}, from {len(observed.episodes):,} episodes of {observed.episodes['family'].nunique()} families."
    )


if __name__ == "__main__":
    main()
