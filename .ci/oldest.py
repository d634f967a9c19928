"""Prints the oldest version of each package that pyproject.toml allows, as pip constraints."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    bound = re.fullmatch(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)(?:,.*)?", requirement)
    if not bound:
        raise SystemExit(f"pyproject.toml: {requirement} needs a lower bound, as in numpy>=2.0.")
    print(f"{bound[1]}=={bound[2]}")
