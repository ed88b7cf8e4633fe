-- The primary key covers only a prefix of a text column, and one value is longer than an entry of PostgreSQL's index can be.
CREATE TABLE page (url TEXT, hits INT, PRIMARY KEY (url(200)));
INSERT INTO page VALUES ('short', 1);
-- stream
SET SESSION group_concat_max_len = 100000;
INSERT INTO page WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 120) SELECT GROUP_CONCAT(LEFT(SHA2(n, 256), 32)), 2 FROM s;
UPDATE page SET hits = hits + 10;
