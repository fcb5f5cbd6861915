"""Other people's code at work on Stepwell: Archivematica's client, and checkers of bags and METS."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 240


def client(url: str, key: str, fields: str) -> Any:
    access = {"am_url": url, "am_user_name": "robot", "am_api_key": key}
    access |= {"ss_url": url, "ss_user_name": "robot", "ss_api_key": key}
    return import_module("amclient").AMClient(**access, **json.loads(fields))


def call(url: str, key: str, method: str, fields: str) -> Any:
    return getattr(client(url, key, fields), method)()


def drive(url: str, key: str, fields: str) -> Any:
    """Creates a package, and polls tightly until it rests. Any 400 on the way raises."""
    am = client(url, key, fields)
    uuid, deadline = am.create_package()["id"], time.monotonic() + PATIENCE_SECONDS
    while (unit := am.get_unit_status(uuid))["status"] == "PROCESSING" and time.monotonic() < deadline:
        time.sleep(0.005)
    return unit


def validate(document: Path, schemas: Path) -> None:
    etree = import_module("lxml.etree")
    spaces = {"xlink": "http://www.w3.org/1999/xlink", "mets": "http://www.loc.gov/METS/"}
    spaces["premis"] = "http://www.loc.gov/premis/v3"
    imports = "".join(
        f'<import namespace="{space}" schemaLocation="{(schemas / name).as_uri()}.xsd"/>' for name, space in spaces.items()
    )
    wrapper = f'<schema xmlns="http://www.w3.org/2001/XMLSchema">{imports}</schema>'
    etree.XMLSchema(etree.fromstring(wrapper, etree.XMLParser(no_network=True))).assertValid(etree.parse(str(document)))


def inspect(bag: str, schemas: str = "") -> Any:
    """What the METS of a valid bag says of each file."""
    import_module("bagit").Bag(bag).validate()
    document = Path(bag, "data/metadata/submissionDocumentation/METS.xml")
    if schemas:
        validate(document, Path(schemas))
    files = {}
    for entry in import_module("metsrw").METSDocument.fromfile(str(document)).all_files():
        if entry.type == "Item":
            described = entry.get_premis_objects()[0]
            assert Path(bag, "data", entry.path).stat().st_size == int(described.size)
            files[entry.path] = {
                "use": entry.use,
                "original": described.findtext("original_name"),
                "puid": described.findtext("object_characteristics/format/format_registry/format_registry_key"),
                "events": [f"{event.type}: {event.outcome}" for event in entry.get_premis_events()],
            }
    return files


def leaves(section: Any) -> list[str]:
    """Each element that has text, as `name=text`."""
    document = section.contents.document
    tops = document if isinstance(document, list) else [document]
    return [f"{node.tag.split('}')[-1]}={node.text}" for top in tops for node in top.iter() if (node.text or "").strip()]


def describe(bag: str) -> Any:
    """What the METS says beside that: of each file by its path, and of each folder by its name."""
    document = Path(bag, "data/metadata/submissionDocumentation/METS.xml")
    entries = {}
    for entry in import_module("metsrw").METSDocument.fromfile(str(document)).all_files():
        statements = [rights.rights_statement[0] for rights in entry.get_premis_rights()]
        entries[entry.path if entry.type == "Item" else entry.label] = {
            "label": entry.label,
            "use": entry.use,
            "source": entry.derived_from and entry.derived_from.path,
            "fields": [leaf for section in entry.dmdsecs for leaf in leaves(section)],
            "rights": [f"{one.rights_basis} {one.findtext('rights_granted/act')}" for one in statements],
        }
    return entries


def fixity(url: str, key: str, uuid: str) -> Any:
    """amclient has no method for this route, so it is called as amclient calls the others."""
    headers = client(url, key, "{}")._ss_auth_headers()
    return import_module("amclient.utils")._call_url_json(f"{url}/api/v2/file/{uuid}/check_fixity/", headers=headers)


def siegfried(_option: str, *paths: str) -> Any:
    """What `sf -json` prints. This is Siegfried as a library, since no package has the command."""
    return import_module("pygfried").identify_many(list(paths))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
