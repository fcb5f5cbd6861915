#!/usr/bin/env python3
"""A crosswalk function: makes a list of "harbours; tides"."""

import json
import sys


def main() -> None:
    value: str = json.load(sys.stdin)["value"]
    words = [word.strip() for word in value.split(";") if word.strip()]
    if not words:
        print("it holds no word", file=sys.stderr)
        sys.exit(65)
    json.dump(words, sys.stdout)


if __name__ == "__main__":
    main()
