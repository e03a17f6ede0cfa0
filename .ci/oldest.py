"""Write pip constraints that hold each core dependency to the oldest release that pyproject.toml allows."""

import sys
import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["dependencies"]:
    name, oldest = requirement.split(">=")
    sys.stdout.write(f"{name}=={oldest}\n")
