-- An update changes a row's key and leaves a large value alone, so the log lacks that value. It must arrive under the new key.
CREATE TABLE t (id int PRIMARY KEY, n int, body text);
INSERT INTO t SELECT 1, 0, string_agg(md5(i::text), '') FROM generate_series(1, 1000) i;
-- stream
UPDATE t SET id = 2;
UPDATE t SET n = 1;
-- source
SELECT id, n, length(body) FROM t;
-- target
SELECT id, n, length(body) FROM t;
-- rows
2|1|32000
