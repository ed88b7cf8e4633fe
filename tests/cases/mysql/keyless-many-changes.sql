-- So many rows of tables with no key change at once that they are folded, and found in one pass. Some have twins, of which only
-- some change; some differ only in what a collation ignores, or in a float's last digit; some take the values that others had.
CREATE TABLE n (n INT);
INSERT INTO n WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 119) SELECT n FROM s;
CREATE TABLE twins (a INT, b VARCHAR(10) CHARACTER SET latin1, c INT);
INSERT INTO twins SELECT n % 20, ELT(1 + n DIV 40, 'é', 'É', 'é '), NULL FROM n;
CREATE TABLE typed (f FLOAT, d DECIMAL(6, 2), t DATETIME(2), e ENUM('', 'x'), s SET('p', 'q'), j JSON, b BLOB, x BIT(3), k TIME);
INSERT INTO typed SELECT 1 + n / 8388608e0, 1.5, '2026-01-02 03:04:05.6', 1 + n % 2, n % 4, '[1]', 0x00ff, n % 8, '-1:02:03' FROM n;
CREATE TABLE uniq (u INT UNIQUE, v INT);
INSERT INTO uniq SELECT IF(n < 60, n, NULL), n FROM n;
-- stream
BEGIN;
UPDATE n SET n = n + 1;
UPDATE n SET n = n * 2 WHERE n % 3 = 0;
DELETE FROM n WHERE n % 2 = 1;
UPDATE twins SET c = 1 LIMIT 20;
UPDATE typed SET d = 2, j = '[1.0]' WHERE x < 4;
DELETE FROM typed WHERE x > 5;
UPDATE uniq SET u = u + 1 ORDER BY u DESC;
UPDATE uniq SET v = -1 WHERE u IS NULL;
COMMIT;
ALTER TABLE twins ADD z INT;
DELETE FROM twins WHERE BINARY b = BINARY CONVERT('É' USING latin1) LIMIT 30;
UPDATE twins SET c = a, a = a + 1 WHERE LENGTH(b) = 2 LIMIT 25;
