-- It is `settle_extras` now: it has nothing to do with the table `attachments`.
DROP FUNCTION IF EXISTS stepwell.settle_attachments;
