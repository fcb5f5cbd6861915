#!/usr/bin/env python3
"""Harvests three made-up records with no network: it plays Zenodo on loopback while `stepwell run` lasts."""

import json
import os
import re
import subprocess
import sys
import threading
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote_plus

DAY = "2026-03-01"
TITLES = {1: "Soil moisture in the dunes", 2: "Earthworm counts in clay soil", 3: "A map of peat soils"}
NAMESPACES = 'xmlns:oai_dc="http://www.openarchives.org/OAI/2.0/oai_dc/" xmlns:dc="http://purl.org/dc/elements/1.1/"'


def record(number: int) -> dict[str, Any]:
    time = f"{DAY}T0{number}:00:00+00:00"
    metadata = {
        "title": TITLES[number],
        "publication_date": DAY,
        "creators": [{"person_or_org": {"name": "Example Soil Survey"}}],
        "subjects": [{"subject": "soil"}],
        "resource_type": {"id": "dataset"},
    }
    return {
        "id": str(number),
        "parent": {"id": str(100 + number)},
        "pids": {"doi": {"identifier": f"10.5072/example.{number}"}},
        "created": time,
        "updated": time,
        "metadata": metadata,
    }


class Zenodo(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if one := re.search(r"/records/([123])", self.path):
            number = int(one[1])
            export = f"<oai_dc:dc {NAMESPACES}><dc:title>{escape(TITLES[number])}</dc:title></oai_dc:dc>"
            body = export if "xml" in self.headers["Accept"] else json.dumps(record(number))
        else:
            hits = [record(number) for number in TITLES if f'["{DAY}T00:00' in unquote_plus(self.path)]
            body = json.dumps({"hits": {"hits": hits, "total": len(hits)}})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Zenodo)
threading.Thread(target=server.serve_forever, daemon=True).start()
# A database of its own, so that these records never mix with real ones.
settings = {name: value for name, value in os.environ.items() if not name.startswith(("STEPWELL_", "DATABASE_URL"))}
settings["STEPWELL_ZENODO__BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
settings["STEPWELL_PERMITS__ZENODO_RECORDS"] = "10/s"
settings["no_proxy"] = settings["NO_PROXY"] = "127.0.0.1"
os.makedirs("zenodo-example", exist_ok=True)
commands = [["run", "zenodo", DAY], ["zenodo", "records"], ["db", "stop"]]
sys.exit(max([subprocess.call(["stepwell", *words], env=settings, cwd="zenodo-example") for words in commands]))
