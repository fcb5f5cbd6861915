-- The record that stands for each concept. It does not depend on the order in which they arrived.
CREATE OR REPLACE VIEW stepwell.zenodo_current AS
SELECT * FROM stepwell.zenodo_records r
WHERE is_last AND withdrawn_at IS NULL AND NOT EXISTS (
    SELECT FROM stepwell.zenodo_records newer
    WHERE newer.concept = r.concept AND newer.is_last AND newer.withdrawn_at IS NULL
        AND (newer.modified, newer.created, newer.id) > (r.modified, r.created, r.id));
