#!/usr/bin/env python3
"""Makes one child item for each file in the inbox."""

import json
import sys
from pathlib import Path


def main() -> None:
    run = json.load(sys.stdin)["key"]
    paths = sorted(path for path in Path("inbox").iterdir() if path.is_file())
    children = [
        {"machine": "scan", "key": f"{run}/{path.name}", "env": {"path": str(path)}}
        for path in paths
    ]
    outcome = "found" if children else "empty"
    json.dump({"outcome": outcome, "stepwell": {"children": children}}, sys.stdout)


if __name__ == "__main__":
    main()
