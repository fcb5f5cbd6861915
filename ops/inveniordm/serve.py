# mypy: disable-error-code="import"
"""Sets up an empty InvenioRDM and serves it. Usage: serve.py DATABASE_URL REDIS_URL SEARCH_URL

It prints its address at once, and answers when it is ready. Beside the API there is `/test`,
through which the tests deposit. That calls InvenioRDM's own services, and then moves the times
that they wrote to the one that the test asks for.
"""

import io
import socket
import sys
import threading
from datetime import datetime, timezone
from typing import Any

from settings import settings

TOKEN = "dummy-token"
VOCABULARIES = {
    ("languages", "lng"): ["eng", "nld"],
    ("licenses", "lic"): ["cc-by-4.0", "cc0-1.0", "mit"],
    ("removalreasons", "rem"): ["spam"],
    ("resourcetypes", "rsrct"): ["dataset", "publication", "publication-article"],
}
Json = dict[str, Any]


def set_up(api: Any) -> int:
    """Makes the tables, the indices and a depositor, whose id it returns."""
    from invenio_accounts.proxies import current_datastore
    from invenio_db import db
    from invenio_files_rest.models import Location
    from invenio_oauth2server.models import Token
    from invenio_search import current_search

    db.create_all()
    list(current_search.create())
    db.session.add(Location(name="files", uri=f"{api.instance_path}/files", default=True))
    now = datetime.now(timezone.utc)
    depositor = current_datastore.create_user(email="depositor@example.org", active=True, confirmed_at=now)
    db.session.commit()
    Token.create_personal("tests", depositor.id).access_token = TOKEN
    db.session.commit()
    add_vocabularies()
    return int(depositor.id)


def add_vocabularies() -> None:
    """Only the terms that the tests use: the stock ones take minutes to load."""
    from invenio_access.permissions import system_identity
    from invenio_search import current_search_client
    from invenio_vocabularies.proxies import current_service

    for (kind, prefix), terms in VOCABULARIES.items():
        current_service.create_type(system_identity, kind, prefix)
        for term in terms:
            properties = {"type": term.split("-")[0], "eurepo": "info:eu-repo/semantics/other"}
            entry = {"type": kind, "id": term, "title": {"en": term}, "tags": ["depositable"], "props": properties}
            current_service.create(system_identity, entry)
    current_search_client.indices.refresh(index="rdm-*")


def change(depositor: int, order: Json) -> str:
    """Does what `order` says, and returns the id of the record."""
    from invenio_access.permissions import system_identity
    from invenio_rdm_records.fixtures.tasks import get_authenticated_identity
    from invenio_rdm_records.proxies import current_rdm_records_service as records

    identity = get_authenticated_identity(depositor)
    record = order["record"]
    if order["do"] == "delete":
        return str(records.delete_record(system_identity, record["id"], {"removal_reason": {"id": "spam"}}).id)
    if order["do"] == "publish":
        draft = records.create(identity, record)
    else:
        begin = {"edit": records.edit, "version": records.new_version}[order["do"]]
        draft = records.update_draft(identity, begin(identity, record["id"]).id, record)
    if order["do"] == "publish" and record["files"]["enabled"]:
        records.draft_files.init_files(identity, draft.id, [{"key": "notes.txt"}])
        records.draft_files.set_file_content(identity, draft.id, "notes.txt", io.BytesIO(b"Clay."))
        records.draft_files.commit_file(identity, draft.id, "notes.txt")
    return str(records.publish(identity, draft.id).id)


def redate(since: datetime, to: str) -> None:
    """Moves what has been written `since` to the time `to`, and indexes it again."""
    from invenio_db import db
    from invenio_rdm_records.proxies import current_rdm_records_service as records
    from invenio_search import current_search_client
    from sqlalchemy import text

    move = """
        UPDATE rdm_records_metadata SET updated = :to,
            created = CASE WHEN created BETWEEN :since AND updated
                THEN CAST(:to AS timestamptz) - (updated - created) ELSE created END
        WHERE updated BETWEEN :since AND clock_timestamp() RETURNING id"""
    moved = db.session.execute(text(move), {"since": since, "to": to}).scalars().all()
    db.session.commit()
    for row in moved:
        records.indexer.index(records.record_cls.get_record(row, with_deleted=True))
    current_search_client.indices.refresh(index="rdm-rdmrecords-records*")


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    site = f"http://127.0.0.1:{port}"
    print(site, flush=True)

    from flask import request
    from invenio_app.factory import create_api
    from werkzeug.exceptions import NotFound
    from werkzeug.middleware.dispatcher import DispatcherMiddleware
    from werkzeug.serving import make_server

    api = create_api(**settings(site, *sys.argv[1:]))
    with api.test_request_context():
        depositor = set_up(api)
    # Or one order's times would be moved with another's.
    turn = threading.Lock()

    def obey() -> Json:
        with turn:
            since = datetime.now(timezone.utc)
            changed = change(depositor, request.json)
            redate(since, request.json["at"])
        return {"id": changed}

    api.add_url_rule("/test", view_func=obey, methods=["POST"])
    mounted = DispatcherMiddleware(NotFound(), {"/api": api})
    make_server("127.0.0.1", port, mounted, threaded=True, fd=listener.fileno()).serve_forever()


if __name__ == "__main__":
    main()
