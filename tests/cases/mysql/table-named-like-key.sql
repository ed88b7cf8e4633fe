-- In PostgreSQL tables and indexes share their names. These tables have, or get, the names that it gives to other tables' indexes.
CREATE TABLE signer (id INT PRIMARY KEY, v INT, w INT, KEY (v), UNIQUE (w));
CREATE TABLE signer_pkey (id INT PRIMARY KEY, pem TEXT);
CREATE TABLE own (id INT PRIMARY KEY);
INSERT INTO signer VALUES (1, 1, 1); INSERT INTO signer_pkey VALUES (1, 'x'); INSERT INTO own VALUES (1);
-- stream
INSERT INTO signer_pkey VALUES (2, 'y');
CREATE TABLE signer_v_idx (id INT PRIMARY KEY);
INSERT INTO signer_v_idx VALUES (3);
RENAME TABLE signer_v_idx TO signer_w_idx, own TO own_pkey;
ALTER TABLE signer DROP KEY v, DROP KEY w, DROP PRIMARY KEY;
INSERT INTO signer VALUES (1, 1, 1); INSERT INTO own_pkey VALUES (2);
