"""A digitisation line. It needs poppler's programs, and a repository's address in REPOSITORY_URL."""

import shutil
import subprocess
from pathlib import Path

from stepwell import Answer, Item


def folder_of(item: Item) -> Path:
    """Beside the inbox, since a write inside it would count as a new scan."""
    return Path(item["env"]["path"]).parent.parent / "derivatives" / item["key"]


def derive(item: Item, name: str, *command: str) -> Path:
    target = folder_of(item) / name
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        words = [word.replace("SCAN", item["env"]["path"]) for word in command]
        subprocess.run(words, stdout=file, check=True)
    return target


def thumbnail(item: Item) -> Answer:
    options = ["-jpeg", "-singlefile", "-scale-to", "200"]
    return {"path": derive(item, "thumbnail.jpg", "pdftoppm", *options, "SCAN")}


def access(item: Item) -> Answer:
    return {"path": derive(item, "access.pdf", "pdftocairo", "-pdf", "SCAN", "-")}


def text(item: Item) -> Answer:
    path = derive(item, "text.txt", "pdftotext", "SCAN", "-")
    return {"path": path, "first_line": path.read_text().strip().partition("\n")[0]}


def describe(item: Item) -> Answer:
    return {"title": item["env"]["text"]["first_line"] or item["env"]["name"]}


def confirm(item: Item) -> Answer:
    receipt = item["env"]["receipt"]
    return {"handle": receipt["handle"]} if "handle" in receipt else {"outcome": "refused"}


def undo(item: Item) -> None:
    if folder_of(item).exists():
        shutil.rmtree(folder_of(item))
