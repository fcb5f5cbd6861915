-- A publication of all tables refuses to change a table that has no replica identity.
ALTER TABLE stepwell.dossier_search REPLICA IDENTITY FULL;
ALTER TABLE stepwell.dossier_tallies REPLICA IDENTITY FULL;
