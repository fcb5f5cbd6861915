-- Its arguments differ in functions/.
DROP FUNCTION stepwell.submit_many;
-- It is part of `edited` now.
DROP FUNCTION stepwell.edit_check;
