ALTER TABLE stepwell.dossier_contents
    -- Null until it has been inspected.
    ADD COLUMN findings jsonb,
    -- The kinds of those findings, and the ones among them that an operator has let through.
    ADD COLUMN kinds text[] NOT NULL DEFAULT '{}',
    ADD COLUMN released text[] NOT NULL DEFAULT '{}',
    -- Why its content, or a part of that, is in no page.
    ADD COLUMN unread text,
    -- It was stored by a release that inspected nothing.
    ADD COLUMN was_shown boolean NOT NULL DEFAULT true;
ALTER TABLE stepwell.dossier_contents ALTER COLUMN was_shown SET DEFAULT false;
CREATE INDEX dossier_contents_by_digest ON stepwell.dossier_contents (sha256);

-- The file goes first, and its entries when the search server answers.
ALTER TABLE stepwell.dossier_trash ADD COLUMN is_erased boolean NOT NULL DEFAULT false;

-- Withdrawals, republications and releases. It outlives the documents that it tells of.
CREATE TABLE stepwell.dossier_events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    dossier text COLLATE "C",
    document text COLLATE "C" NOT NULL,
    event text NOT NULL,
    detail text NOT NULL
);
CREATE INDEX dossier_events_by_dossier ON stepwell.dossier_events (dossier, document);
CREATE INDEX dossier_events_of_twins ON stepwell.dossier_events (at) WHERE event = 'purged';

INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
SELECT coalesce(withdrawal ->> 'by', ''), dossier, number, 'withdrawn',
    concat_ws(': ', withdrawal ->> 'reason', nullif(withdrawal ->> 'explanation', ''), withdrawal ->> 'at')
FROM stepwell.dossier_documents WHERE withdrawal IS NOT NULL;

UPDATE stepwell.audit SET machine = 'dossier'
WHERE action ~ '^((edited|published) the dossier|withdrew|removed) ' AND action !~ '^removed the second factor';

-- The name and the remark of a document that is not public are in no search.
DROP VIEW stepwell.dossier_entries;
ALTER TABLE stepwell.dossier_documents DROP COLUMN description;
ALTER TABLE stepwell.dossier_documents ADD COLUMN description text GENERATED ALWAYS AS (
    CASE WHEN facts ->> 'judgement' = 'not_public' THEN number
         ELSE number || ' ' || (facts ->> 'name') || ' ' || (facts ->> 'remark') END) STORED;
CREATE INDEX dossier_documents_by_word ON stepwell.dossier_documents
USING gin (to_tsvector('dutch', stepwell.dossier_words(description)));

-- Text that was read as such hides nothing. Every other file is read again, and so inspected.
UPDATE stepwell.dossier_contents SET findings = '[]' WHERE media_type = 'text/plain' AND is_complete;
SET LOCAL stepwell.keep_children = on;
INSERT INTO stepwell.items (machine, key, env)
SELECT 'dossier_document', document, jsonb_build_object('content', id)
FROM stepwell.dossier_contents WHERE is_stored AND findings IS NULL
ON CONFLICT (machine, key) DO UPDATE
SET state = excluded.state, status = 'ready', env = CASE WHEN items.env = '{}' THEN excluded.env ELSE items.env END;
SET LOCAL stepwell.keep_children = off;

-- The indexes get the new entries, and their alias its filter.
INSERT INTO stepwell.dossier_changes (document)
SELECT number FROM stepwell.dossier_documents, stepwell.dossier_search WHERE has_index;
INSERT INTO stepwell.items (machine, key, priority)
SELECT 'dossier_sync', 'upgrade', 1 FROM stepwell.dossier_search WHERE has_index;
