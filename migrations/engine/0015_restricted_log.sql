-- A line of the log that tells of one machine's items is for those who may see these.
ALTER TABLE stepwell.audit ADD COLUMN machine text;
