"""Run it with: pytest"""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from stepwell.testing import Site

HERE = Path(__file__).parent
START = datetime.fromisoformat("2024-03-09T12:00:00+00:00")
CHANGES = [(f"map-{n % 100}", START + timedelta(days=n // 5, minutes=n)) for n in range(150)]
"""Five a day for thirty days, across a change of the clocks. Fifty maps change twice."""


class Catalogue(BaseHTTPRequestHandler):
    down_on = "never"

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if query["until"].startswith(self.down_on):
            return self.send_error(503)
        since, until = (datetime.fromisoformat(query[name]) for name in ("since", "until"))
        due = [(name, at) for name, at in CHANGES if since <= at < until]
        start = int(query.get("cursor", 0))
        records = [
            {"id": name, "title": f"As of {at:%F}", "modified": at.isoformat()}
            for name, at in due[start : start + 2]
        ]
        following = start + 2 if start + 2 < len(due) else None
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"records": records, "next": following}).encode())


@contextmanager
def harvesting() -> Iterator[Site]:
    with HTTPServer(("127.0.0.1", 0), Catalogue) as server, Site(HERE) as site:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site.sql((HERE / "schema.sql").read_text())
        with patch.dict(os.environ, CATALOGUE_URL=f"http://127.0.0.1:{server.server_port}/"):
            yield site
        server.shutdown()


def test_thirty_nights_are_backfilled_page_by_page() -> None:
    with harvesting() as site:
        nights = site.fire("harvest", "2024-03-10", "2024-04-08")
        assert [night.env["stored"] for night in nights] == [5] * 30
        assert nights[0].states == ["page", "page", "page", "count", "done"]
        assert site.sql("SELECT count(*) FROM records") == [{"count": 100}]
        latest = site.sql("SELECT title FROM records WHERE id = 'map-0'")
        assert latest == [{"title": "As of 2024-03-29"}]


def test_the_night_after_a_failed_one_makes_up_for_it() -> None:
    with harvesting() as site, patch.object(Catalogue, "down_on", "2024-03-11"):
        first, second, third = site.fire("harvest", "2024-03-10", "2024-03-12")
        assert second.status == "failed"
        assert (first.env["stored"], third.env["stored"]) == (5, 10)
