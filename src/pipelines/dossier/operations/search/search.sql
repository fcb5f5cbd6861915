-- $1 to $4 are the question: for the index, wanted, unwanted, and to count. $5 is for concepts too.
-- $6 to $11 are the filters, and $12 and $13 the pages that a search server has proposed.
WITH shown AS NOT MATERIALIZED (
    SELECT * FROM stepwell.dossier_public
    WHERE ($6::text IS NULL OR dossier = $6)
        AND ($7::text IS NULL OR date >= $7)
        AND ($8::text IS NULL OR date <= $8)
        AND ($9::text IS NULL OR type = $9)
        AND ($10::text IS NULL OR judgement = $10)
        AND ($11::text IS NULL OR lower(grounds::text)::jsonb ? lower($11))),
files AS NOT MATERIALIZED (
    SELECT c.id, dossier, number
    FROM stepwell.dossier_contents c JOIN shown ON number = c.document
    WHERE $5 OR shown.content = c.id),
places AS (
    (SELECT key AS dossier, NULL AS document, NULL AS content, NULL::integer AS page, terms
     FROM stepwell.dossiers
     WHERE num_nonnulls($7, $8, $9, $10, $11) = 0 AND stepwell.dossier_answers(terms, $2, $3)
         AND EXISTS (SELECT FROM shown WHERE dossier = key OFFSET 0))
    UNION ALL
    (SELECT dossier, number, NULL, NULL, terms FROM shown
     WHERE terms::tsvector @@ $1::tsquery AND stepwell.dossier_answers(terms, $2, $3)
     LIMIT $14)
    UNION ALL
    (SELECT dossier, f.number, content, p.number, terms
     FROM stepwell.dossier_pages p JOIN files f ON f.id = content
     WHERE $12::text[] IS NULL
         AND terms::tsvector @@ $1::tsquery AND stepwell.dossier_answers(terms, $2, $3)
     LIMIT $14)
    UNION ALL
    (SELECT dossier, f.number, content, p.number, terms
     FROM unnest($12, $13::integer[]) proposed (content, number)
         JOIN stepwell.dossier_pages p USING (content, number) JOIN files f ON f.id = content
     WHERE stepwell.dossier_answers(terms, $2, $3))),
best AS (
    SELECT dossier, document, content, page, rank
    FROM places,
        -- The other readings would count a word again.
        LATERAL (SELECT split_part(terms, '|', 1) OFFSET 0) first (reading),
        LATERAL (
            SELECT sum(ln(2.0::float8 + (octet_length(reading)
                - octet_length(replace(reading, pattern, ''))) / octet_length(pattern)))
                / ln(20.0::float8 + octet_length(reading))
            FROM unnest($4::text[]) pattern) counted (rank)
    ORDER BY rank DESC, dossier, document, page OFFSET $15 LIMIT $16)
SELECT best.dossier, document, page, e.date,
    coalesce(e.name, document, nullif(o.title, ''), o.key) AS name,
    coalesce(p.text, e.description, concat_ws(E'\n', o.key, o.title, o.summary)) AS text,
    EXISTS (SELECT FROM stepwell.dossier_thumbnails t WHERE (t.content, t.number) = (best.content, page))
        AS has_thumbnail
FROM best JOIN stepwell.dossiers o ON o.key = best.dossier
    LEFT JOIN LATERAL (SELECT * FROM shown WHERE number = document OFFSET 0) e ON true
    LEFT JOIN stepwell.dossier_pages p ON (p.content, p.number) = (best.content, page)
ORDER BY rank DESC, best.dossier, document, page
