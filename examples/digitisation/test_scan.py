"""Run it with: pytest"""

from pathlib import Path

from stepwell import Answer, Item
from stepwell.testing import Row, Site

HERE = Path(__file__).parent


def scanned(site: Site, desk: Path, content: bytes = b"") -> Row:
    (desk / "inbox").mkdir()
    (desk / "inbox/harbour.pdf").write_bytes(content or (HERE / "harbour.pdf").read_bytes())
    [scan] = site.take_in("scan", desk / "inbox")
    return scan


def derivatives(desk: Path) -> list[str]:
    return sorted(path.name for path in desk.glob("derivatives/*/*") if path.stat().st_size)


def test_a_scan_is_published_under_its_corrected_title(tmp_path: Path) -> None:
    def repository(item: Item) -> Answer:
        assert item["env"]["title"] == "Map of the harbour"
        return {"job": 1}

    with Site(HERE) as site:
        site.stub("scan", "deposit", repository)
        scan = scanned(site, tmp_path)
        assert (scan.state, scan.env["title"]) == ("review", "Map of the harbuor")
        assert derivatives(tmp_path) == ["access.pdf", "text.txt", "thumbnail.jpg"]

        scan = site.decide(scan, "publish", {"title": "Map of the harbour"})
        assert (scan.state, scan.status) == ("deposit", "waiting")
        scan = site.call_back(scan, {"handle": "1234/56"})
        assert (scan.state, scan.env["handle"]) == ("published", "1234/56")


def test_a_deposit_that_is_never_confirmed_is_undone(tmp_path: Path) -> None:
    with Site(HERE) as site:
        site.stub("scan", "deposit", {"job": 1})
        scan = site.decide(scanned(site, tmp_path), "publish")
        site.advance("47h")
        assert site.item("scan", scan.key).state == "deposit"
        site.advance("1h")
        assert site.item("scan", scan.key).states[-3:] == ["deposit", "undo", "withdrawn"]
        assert derivatives(tmp_path) == []


def test_a_cancel_is_undone(tmp_path: Path) -> None:
    with Site(HERE) as site:
        assert site.cancel(scanned(site, tmp_path)).state == "withdrawn"
        assert derivatives(tmp_path) == []


def test_a_torn_scan_leaves_nothing_behind(tmp_path: Path) -> None:
    with Site(HERE) as site:
        assert scanned(site, tmp_path, b"no PDF").states == ["derive", "undo", "withdrawn"]
        assert not (tmp_path / "derivatives/harbour.pdf").exists()
