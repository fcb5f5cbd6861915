"""The function of the `python` workload, for Stepwell and the peers alike."""

import mmap
import os
from typing import Any

# A byte for each item, shared with the harness, which reads from it that each was scored once.
with open(os.environ["BENCH_SCORES"], "r+b") as file:
    scores = mmap.mmap(file.fileno(), 0)


def score(item: dict[str, Any]) -> None:
    n = item["env"]["n"]
    scores[n] += n * n % 7 + 1
