"""A nightly harvest from a catalogue, whose address is in CATALOGUE_URL.

The catalogue answers ?since=…&until=…&cursor=… with {"records": […], "next": CURSOR or null}.
"""

import json
import os
from datetime import datetime, timedelta
from urllib.parse import urlencode
from urllib.request import urlopen

from stepwell import Answer, Context, Item


def page(item: Item, context: Context) -> Answer:
    """Fetches one page. The cursor and the page's children commit together."""
    env = item["env"]
    until = datetime.fromisoformat(env["scheduled_at"])
    since = env.get("last_good_at") or (until - timedelta(days=1)).isoformat()
    query = {"since": since, "until": until.isoformat(), "cursor": env.get("cursor") or ""}
    with urlopen(f"{os.environ['CATALOGUE_URL']}?{urlencode(query)}", timeout=60) as reply:
        found = json.load(reply)

    for record in found["records"]:
        context.add_child("record", f"{record['id']}@{record['modified']}", record, wait=False)
    if found["next"]:
        return {"cursor": found["next"], "outcome": "more"}
    context.wait_for_children()
    return {"cursor": None}


def count(item: Item) -> Answer:
    stored = sum("stored" in child["env"] for child in item["children"])
    print(f"{stored} of {len(item['children'])} records were new or changed")
    return {"stored": stored}
