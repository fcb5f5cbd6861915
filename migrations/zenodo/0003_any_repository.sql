-- Ids become text. Postgres changes no column that a view reads, so the views over these, people's
-- own among them, are dropped and made again as they were.
DO $$
DECLARE
    -- Text sorts otherwise than numbers, so a view that orders by id would change its answer.
    ordering constant text := replace(
        '(\m(min|max|greatest|least)\([^()]*|ORDER BY [^)]*| [<>]=? \S*)ID|ID [<>]=? ', 'ID', '\m(record_)?id\M');
    advice constant text := 'Drop what is yours of that, run `stepwell db migrate`, and make it again for text ids';
    view record;
    statement text;
    drops text[];
    remakes text[];
    hindrances text[];
    detail text;
BEGIN
    FOR view IN
        WITH RECURSIVE above (oid, position, depth) AS (
            SELECT attrelid, attnum, 0 FROM pg_attribute
            WHERE (attrelid, attname) IN (
                ('stepwell.zenodo_records'::regclass, 'id'), ('stepwell.zenodo_listings'::regclass, 'record_id'))
            UNION
            SELECT r.ev_class, NULL, depth + 1 FROM above
            JOIN pg_depend d ON d.refobjid = above.oid AND d.refobjsubid = coalesce(position, d.refobjsubid)
                AND (d.classid, d.refclassid) = ('pg_rewrite'::regclass, 'pg_class'::regclass)
            JOIN pg_rewrite r ON r.oid = d.objid AND r.rulename = '_RETURN' AND r.ev_class <> above.oid)
        SELECT oid::regclass AS name, pg_get_viewdef(oid) AS query, c.* FROM pg_class c
        JOIN (SELECT oid, max(depth) AS depth FROM above GROUP BY oid) deepest USING (oid)
        WHERE depth > 0 ORDER BY depth DESC
    LOOP
        IF view.relkind <> 'v' OR view.relhastriggers
            OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = view.oid AND attacl IS NOT NULL)
        THEN
            hindrances := hindrances || format('the view %s, which cannot be made again as it is', view.name);
        ELSIF view.query ~* ordering AND view.name <> 'stepwell.zenodo_current'::regclass THEN
            hindrances := hindrances || format('the view %s, which orders or compares ids', view.name);
        END IF;
        drops := drops || format('DROP VIEW %s', view.name);
        remakes := ARRAY[
            format('CREATE VIEW %s %s AS %s', view.name, 'WITH (' || array_to_string(view.reloptions, ', ') || ')', view.query),
            format('ALTER VIEW %s OWNER TO %s', view.name, view.relowner::regrole)
        ] || ARRAY(
            SELECT format('COMMENT ON %s IS %L', coalesce(
                'COLUMN ' || view.name || '.' || quote_ident(attname), 'VIEW ' || view.name), description)
            FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
            WHERE objoid = view.oid AND classoid = 'pg_class'::regclass
        ) || ARRAY(
            -- A new view gets the default privileges, which may have been taken from the old one.
            SELECT format('REVOKE ALL ON %s FROM %s', view.name, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
            FROM pg_default_acl, aclexplode(defaclacl) WHERE grantee <> view.relowner GROUP BY grantee
        ) || ARRAY(
            SELECT format('GRANT %s ON %s TO %s %s', privilege_type, view.name,
                coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
            FROM aclexplode(view.relacl)
        ) || remakes;
    END LOOP;
    hindrances := hindrances || ARRAY(
        SELECT format('the foreign key %I of %s', conname, conrelid::regclass) FROM pg_constraint
        WHERE confrelid IN ('stepwell.zenodo_records'::regclass, 'stepwell.zenodo_listings'::regclass));
    IF cardinality(hindrances) > 0 THEN
        RAISE 'the ids of zenodo_records become text, and this is in the way: %', array_to_string(hindrances, '; ')
            USING HINT = advice;
    END IF;

    FOREACH statement IN ARRAY drops LOOP
        EXECUTE statement;
    END LOOP;
    statement := NULL;
    ALTER TABLE stepwell.zenodo_records ALTER id TYPE text COLLATE "C";
    ALTER TABLE stepwell.zenodo_listings ALTER record_id TYPE text COLLATE "C";

    FOREACH statement IN ARRAY remakes LOOP
        EXECUTE statement;
    END LOOP;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR dependent_objects_still_exist OR feature_not_supported THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE 'the ids of zenodo_records become text, and this is in the way: %',
        concat_ws(': ', split_part(statement, ' AS ', 1), SQLERRM, nullif(detail, ''))
        USING HINT = advice;
END $$;

CREATE INDEX zenodo_records_in_order ON stepwell.zenodo_records (length(id), id);

-- Zenodo's own JSON spelt these licences otherwise than InvenioRDM, which follows SPDX.
-- Every record counts as changed, since its node in the graph is yet to be written again.
WITH spellings (former, spdx) AS (VALUES
    ('apache', 'apache-1.0'), ('apache2.0', 'apache-2.0'), ('apgl-v3', 'agpl-3.0-only'),
    ('apl1.0', 'apl-1.0'), ('artistic-license-2.0', 'artistic-2.0'), ('attribution', 'aal'),
    ('bsd-2-clause-netbsd', 'bsd-2-clause'), ('bsd-license', 'bsd-1-clause'), ('bsl1.0', 'bsl-1.0'),
    ('ca-tosl1.1', 'catosl-1.1'), ('canada-crown', 'ogl-canada-2.0'), ('cc-by', 'cc-by-1.0'),
    ('cc-by-sa', 'cc-by-sa-1.0'), ('cc-nc', 'cc-by-nc-2.0'), ('cc-zero', 'cc0-1.0'),
    ('cddl1', 'cddl-1.0'), ('cpal_1.0', 'cpal-1.0'), ('cuaoffice', 'cua-opl-1.0'),
    ('ecl2', 'ecl-2.0'), ('eclipse-1.0', 'epl-1.0'), ('eiffel', 'efl-1.0'), ('fal', 'lal-1.2'),
    ('frameworx', 'frameworx-1.0'), ('gfdl', 'gfdl-1.1-only'), ('gpl-2.0', 'gpl-2.0-only'),
    ('gpl-3.0', 'gpl-3.0-only'), ('ibmpl', 'ipl-1.0'), ('intel-osl', 'intel'), ('ipafont', 'ipa'),
    ('isc-license', 'isc'), ('lgpl-2.1', 'lgpl-2.1-only'), ('lgpl-3.0', 'lgpl-3.0-only'),
    ('lucent1.02', 'lpl-1.02'), ('mit-license', 'mit'), ('mozilla', 'mpl-1.0'),
    ('mozilla1.1', 'mpl-1.1'), ('nasa1.3', 'nasa-1.3'), ('nethack', 'ngpl'),
    ('nosl3.0', 'nposl-3.0'), ('ntp-license', 'ntp'), ('oclc2', 'oclc-2.0'),
    ('odc-by', 'odc-by-1.0'), ('odc-odbl', 'odbl-1.0'), ('odc-pddl', 'pddl-1.0'),
    ('openfont', 'ofl-1.0'), ('opengroup', 'ogtsl'), ('php', 'php-3.0'), ('pythonpl', 'python-2.0'),
    ('pythonsoftfoundation', 'psf-2.0'), ('real', 'rpsl-1.0'), ('ricohpl', 'rscpl'),
    ('rpl1.5', 'rpl-1.5'), ('standardml-nj', 'smlnj'), ('sun-issl', 'sissl'),
    ('sunpublic', 'spl-1.0'), ('sybase', 'watcom-1.0'), ('uk-ogl', 'ogl-uk-1.0'),
    ('uoi-ncsa', 'ncsa'), ('ver2_eiffel', 'efl-2.0'), ('vovidapl', 'vsl-1.0'),
    ('zlib-license', 'zlib'), ('zpl', 'zpl-1.1')
)
UPDATE stepwell.zenodo_records
SET license = coalesce((SELECT spdx FROM spellings WHERE former = license), license), changed_at = clock_timestamp();
