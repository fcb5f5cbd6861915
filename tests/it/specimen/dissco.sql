-- DiSSCo's two tables, as far as the checker can tell, and what its processor does with an event.
CREATE TABLE digital_specimen (
    id text PRIMARY KEY,
    physical_specimen_id text NOT NULL,
    source_system_id text NOT NULL,
    original_data jsonb,
    data jsonb,
    last_checked timestamptz NOT NULL DEFAULT '2020-01-01Z',
    deleted timestamptz
);
CREATE INDEX by_key ON digital_specimen (physical_specimen_id);
CREATE INDEX ON digital_specimen (source_system_id);

CREATE TABLE digital_media_object (
    id text PRIMARY KEY,
    media_url text NOT NULL,
    source_system_id text,
    original_data jsonb NOT NULL,
    last_checked timestamptz NOT NULL DEFAULT '2020-01-01Z'
);

CREATE FUNCTION process(event jsonb) RETURNS void LANGUAGE sql AS $$
    WITH media AS (
        INSERT INTO digital_media_object
        SELECT DISTINCT 'TEST/' || uri, uri, m #>> '{ods:attributes,ods:sourceSystemID}', m -> 'ods:originalAttributes'
        FROM jsonb_path_query(event, '$.digitalMediaEvents[*].digitalMedia') m,
            LATERAL (SELECT m #>> '{ods:attributes,ac:accessURI}') found (uri)
        ON CONFLICT (id) DO UPDATE SET original_data = excluded.original_data
        RETURNING jsonb_build_object(
            'dwc:relationshipOfResource', 'hasDigitalMedia', 'ods:relatedResourceURI', 'https://doi.org/' || id) AS link)
    INSERT INTO digital_specimen
    SELECT 'TEST/' || key, key, s #>> '{ods:attributes,ods:sourceSystemID}', s -> 'ods:originalAttributes',
        jsonb_build_object('ods:hasEntityRelationships', coalesce((SELECT jsonb_agg(link) FROM media), '[]')
            || '{"dwc:relationshipOfResource": "hasOrganisation", "ods:relatedResourceURI": "TEST/m1"}')
    FROM jsonb_extract_path(event, 'digitalSpecimenWrapper') s, LATERAL (SELECT s ->> 'ods:normalisedPhysicalSpecimenID') found (key)
    ON CONFLICT (id) DO UPDATE SET original_data = excluded.original_data, data = excluded.data
$$;
