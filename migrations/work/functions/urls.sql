-- Keeps the secrets in a bag's URL out of env, however the URL gets there.

-- Any part but the host and the zip file's name may be what grants access. Other paths stay as they are.
CREATE OR REPLACE FUNCTION stepwell.work_path_shown(path text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    -- The scheme, a user, the host, the path, and all after that.
    part text[] := regexp_match(path, '^[[:space:]]*(https?://)([^/?#]*@)?([^/?#]*)([^?#]*)(.*)$', 'i');
    name text := split_part(substring(part[4] FROM '[^/]*$'), ';', 1);
BEGIN
    IF part IS NULL THEN
        RETURN path;
    END IF;
    RETURN part[1] || part[3]
        || CASE WHEN name !~* '[.]zip$' THEN '/[secret]' WHEN part[4] LIKE '/%/%' THEN '/[secret]/' || name ELSE '/' || name END
        || CASE WHEN part[5] <> '' OR part[4] LIKE '%;%' OR part[2] IS NOT NULL THEN '?[secret]' ELSE '' END;
END $$;

CREATE OR REPLACE FUNCTION stepwell.work_url_keeping() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    path text := NEW.env ->> 'path';
    shown text := stepwell.work_path_shown(path);
BEGIN
    IF TG_OP = 'INSERT' AND EXISTS (SELECT FROM stepwell.items WHERE (machine, key) = (NEW.machine, NEW.key)) THEN
        -- This row will be refused or passed over, and must not replace the URL of the one that stays.
        NULL;
    ELSIF shown <> path THEN
        INSERT INTO stepwell.work_urls VALUES (NEW.key, path) ON CONFLICT (pid) DO UPDATE SET url = excluded.url;
    ELSE
        DELETE FROM stepwell.work_urls WHERE pid = NEW.key;
    END IF;
    IF shown <> path THEN
        NEW.env := jsonb_set(NEW.env, '{path}', to_jsonb(shown));
    END IF;
    RETURN NEW;
END $$;

-- By their names they come after the engine's, which thus knows the same input when it comes again.
CREATE OR REPLACE TRIGGER work_url_adding BEFORE INSERT ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND NEW.env ->> 'path' LIKE '%://%')
EXECUTE FUNCTION stepwell.work_url_keeping();

CREATE OR REPLACE TRIGGER work_url_changing BEFORE UPDATE OF env ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND NEW.env -> 'path' IS DISTINCT FROM OLD.env -> 'path')
EXECUTE FUNCTION stepwell.work_url_keeping();

CREATE OR REPLACE FUNCTION stepwell.work_url_forgetting() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
BEGIN
    DELETE FROM stepwell.work_urls WHERE pid = OLD.key;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER work_url_deleted AFTER DELETE ON stepwell.items
FOR EACH ROW WHEN (OLD.machine = 'work') EXECUTE FUNCTION stepwell.work_url_forgetting();
