"""The children that a step with `input = ["children"]` is handed."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any


class Children:
    """They are read as they are needed, and can be gone through more than once."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with open(self._path, "rb") as lines:
            yield from map(json.loads, lines)

    def __len__(self) -> int:
        with open(self._path, "rb") as lines:
            return sum(1 for _ in lines)


def attach(given: Any) -> None:
    """`given` is an item or a batch, as the worker sent it."""
    for item in given if type(given) is list else [given]:
        if "children_file" in item:
            item["children"] = Children(item.pop("children_file"))
