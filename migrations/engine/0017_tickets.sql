-- Its arguments differ in functions/.
DROP FUNCTION stepwell.submit_many;
