-- A key over a range WITHOUT OVERLAPS must be taken, and the table must end equal.
CREATE TABLE shift (desk int4range, hours tsrange, clerk text, PRIMARY KEY (desk, hours WITHOUT OVERLAPS));
INSERT INTO shift VALUES ('[1,2)', '[2026-01-01,2026-01-02)', 'a'), ('[2,3)', '[2026-01-01,2026-01-02)', 'b');
-- stream
UPDATE shift SET clerk = 'c' WHERE clerk = 'a';
-- target
SELECT desk::text, clerk FROM shift ORDER BY 1;
-- rows
[1,2)|c
[2,3)|b
