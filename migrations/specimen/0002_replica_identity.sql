-- A publication of all tables refuses to change a table that has no replica identity.
ALTER TABLE stepwell.specimen_consumer REPLICA IDENTITY FULL;
