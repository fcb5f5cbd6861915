# mypy: disable-error-code="import"
"""InvenioRDM's settings for the tests: every address on loopback, and nothing that calls out."""

from collections import defaultdict
from typing import Any

import idutils
from flask_webpackext.manifest import JinjaManifestEntry
from invenio_rdm_records import config as stock

# Left alone, each of these names the standard port of Redis or RabbitMQ.
REDIS_SETTINGS = [
    "ACCOUNTS_SESSION_REDIS_URL",
    "BROKER_URL",
    "CACHE_REDIS_URL",
    "CELERY_BROKER_URL",
    "CELERY_RESULT_BACKEND",
    "COMMUNITIES_IDENTITIES_CACHE_REDIS_URL",
    "IIIF_CACHE_REDIS_URL",
    "QUEUES_BROKER_URL",
    "RATELIMIT_STORAGE_URI",
]
NO_LIMIT = "1000000 per minute"


class UnbuiltAssets:
    """The pages' scripts need Node to build, and the API needs none of them."""

    def load(self, path: str) -> dict[str, Any]:
        return defaultdict(lambda: JinjaManifestEntry(path, []))


def settings(site: str, database: str, redis: str, search: str) -> dict[str, Any]:
    providers = {provider.name: provider for provider in stock.RDM_PERSISTENT_IDENTIFIER_PROVIDERS}
    # With DataCite off there is no DOI scheme at all. The provider `external` registers nothing.
    doi = {
        "label": "DOI",
        "providers": ["external"],
        "required": False,
        "validator": idutils.is_doi,
        "normalizer": idutils.normalize_doi,
        "is_enabled": lambda app: True,
    }
    return {
        **{name: f"{redis}/{number}" for number, name in enumerate(REDIS_SETTINGS)},
        "SQLALCHEMY_DATABASE_URI": database.replace("postgresql:", "postgresql+psycopg2:"),
        "SEARCH_HOSTS": [search],
        "SEARCH_CLIENT_CONFIG": {"timeout": 200},
        "SEARCH_INDEX_PREFIX": "rdm-",
        "SITE_UI_URL": site,
        "SITE_API_URL": f"{site}/api",
        "TRUSTED_HOSTS": ["127.0.0.1"],
        "APP_DEFAULT_SECURE_HEADERS": {"force_https": False, "content_security_policy": None},
        "SECRET_KEY": "dummy-secret",
        "CELERY_TASK_ALWAYS_EAGER": True,
        "CELERY_TASK_EAGER_PROPAGATES": True,
        "MAIL_SERVER": "127.0.0.1",
        "MAIL_SUPPRESS_SEND": True,
        "SENTRY_DSN": None,
        "CROSSREF_ENABLED": False,
        "DATACITE_ENABLED": False,
        "DATACITE_TEST_MODE": False,
        "OAISERVER_ID_PREFIX": "repository.example",
        "RATELIMIT_AUTHENTICATED_USER": NO_LIMIT,
        "RATELIMIT_GUEST_USER": NO_LIMIT,
        "RDM_PERSISTENT_IDENTIFIER_PROVIDERS": [providers["external"], providers["oai"]],
        "RDM_PERSISTENT_IDENTIFIERS": {"doi": doi, "oai": stock.RDM_PERSISTENT_IDENTIFIERS["oai"]},
        "RDM_PARENT_PERSISTENT_IDENTIFIER_PROVIDERS": [],
        "RDM_PARENT_PERSISTENT_IDENTIFIERS": {},
        "RDM_RECORDS_ALLOW_RESTRICTION_AFTER_GRACE_PERIOD": True,
        "WEBPACKEXT_MANIFEST_LOADER": UnbuiltAssets,
    }
