"""Runs random transactions and schema changes on a source."""

import collections
import random

import pymysql
from pymysql.constants import ER

from generator.schema import Schemas, read_tables
from generator.values import Values, kind_of

_LENIENT = "SET sql_mode = '', innodb_lock_wait_timeout = 1, lock_wait_timeout = 60"
_CLIENT_ERRORS = range(2000, 3000)


class Workload:
    """The same seed gives the same statements. `journal` gets them all, as a script."""

    def __init__(self, database, seed, journal):
        self.database = database
        self.journal = journal
        self.chance = random.Random(seed)
        self.values = Values(self.chance, database.server.version)
        self.schemas = Schemas(self.chance, self.values)
        self.tables = []
        self.succeeded = collections.Counter()  # By a statement's first word.
        self.refused = collections.Counter()  # By the server's error number.

    def create(self):
        self._run(_LENIENT)
        self._run("ALTER DATABASE CHARACTER SET utf8mb4")
        for statement in self.schemas.create_family():
            self._run(statement)
        for _ in range(7):
            self._run(self.schemas.create_table())
        self.tables = read_tables(self.database)
        for _ in range(4):
            self._refill()

    def step(self, while_prepared=None):
        """One random action. With `while_prepared`, it may be an XA transaction that calls it."""
        roll = self.chance.random()
        if roll < 0.08:
            self._change_schema()
        elif roll < 0.16:
            self._run(f"SET {self._setting()}")
        elif roll < 0.20 and while_prepared:
            self._xa_transaction(while_prepared)
        elif roll < 0.25:
            self._refill()
        elif roll < 0.5:
            self._transaction()
        else:
            self._run(self._dml(self.chance.choice(self.tables)))

    def _run(self, sql, session=None):
        try:
            (session or self.database).execute(sql)
        except pymysql.MySQLError as error:
            if error.args[0] == ER.PARSE_ERROR or error.args[0] in _CLIENT_ERRORS:
                raise AssertionError(f"the generator wrote: {sql[:2000]}") from error
            self.refused[error.args[0]] += 1
            self.journal.write(f"-- The next one fails with error {error.args[0]}.\n{sql};\n")
            return False
        self.succeeded[sql.split()[0]] += 1
        self.journal.write(f"{sql};\n")
        return True

    def _refill(self):
        """Cascades empty tables faster than random inserts fill them."""
        for table in self.tables:
            if self.database.value(f"SELECT COUNT(*) FROM {table.name}") < 15:
                self._run(self._insert(table, "INSERT IGNORE", rows=8))

    def _replace_family(self):
        names = {table.name for table in self.tables if table.foreign_keys} | self._parents()
        self._run("SET foreign_key_checks = 0")
        for name in sorted(names):
            self._run(f"DROP TABLE IF EXISTS {name}")
        self._run("SET foreign_key_checks = 1")
        for statement in self.schemas.create_family():
            self._run(statement)

    def _parents(self):
        return {key[0] for table in self.tables for key in table.foreign_keys.values()}

    def _change_schema(self):
        half_done = self.refused[ER.ERROR_ON_RENAME]
        for statement in self.schemas.change(*self.chance.sample(self.tables, 2)):
            if not self._run(statement):
                break
        # An ALTER that fails so may leave a foreign key out of action, and the log does not say.
        if self.refused[ER.ERROR_ON_RENAME] > half_done:
            self._replace_family()
        self.tables = read_tables(self.database)
        while len(self.tables) < 8:
            self._run(self.schemas.create_table())
            self.tables = read_tables(self.database)

    def _setting(self):
        pick = self.chance.choice
        settings = [
            f"binlog_row_image = {pick(['FULL', 'FULL', 'MINIMAL', 'NOBLOB'])}",
            f"binlog_row_image = {pick(['FULL', 'MINIMAL'])}",
            f"time_zone = '{pick(['+00:00', '-09:30', '+13:00'])}'",
        ]
        if not self.database.server.is_mariadb:
            settings += [
                f"binlog_row_value_options = '{pick(['', 'PARTIAL_JSON', 'PARTIAL_JSON'])}'",
                f"binlog_transaction_compression = {pick(['ON', 'OFF'])}",
                f"binlog_rows_query_log_events = {pick(['ON', 'OFF'])}",
            ]
        return pick(settings)

    def _transaction(self):
        unchecked = self.chance.random() < 0.1
        if unchecked:
            self._run("SET foreign_key_checks = 0")
        self._run("BEGIN")
        tables = self.chance.sample(self.tables, 2)
        for _ in range(self.chance.randint(2, 8)):
            if self.chance.random() < 0.15:
                self._run(self.chance.choice(["SAVEPOINT a", "SAVEPOINT b", "ROLLBACK TO a"]))
            self._run(self._dml(self.chance.choice(tables)))
        self._run("ROLLBACK" if self.chance.random() < 0.1 else "COMMIT")
        if unchecked:
            self._run("SET foreign_key_checks = 1")

    def _xa_transaction(self, while_prepared):
        table = self.chance.choice(self.tables)
        xid = f"'{self.database.name}-{self.chance.getrandbits(32)}'"
        statements = [self._dml(table) for _ in range(3)]
        with self.database.connect() as session:
            for sql in _LENIENT, f"XA START {xid}", *statements, f"XA END {xid}":
                self._run(sql, session)
            if self.chance.random() < 0.2:
                self._run(f"XA COMMIT {xid} ONE PHASE", session)
                return
            self._run(f"XA PREPARE {xid}", session)
            try:
                # Others commit meanwhile, on tables where they cannot meet its locks.
                parents = self._parents()
                for other in self.chance.sample(self.tables, 3):
                    if other is not table and not other.foreign_keys and other.name not in parents:
                        self._run(self._dml(other))
                while_prepared()
            finally:
                outcome = self.chance.choice(["COMMIT", "COMMIT", "ROLLBACK"])
                self._run(f"XA {outcome} {xid}", session)

    def _dml(self, table):
        some = f"ORDER BY RAND({self.chance.getrandbits(30)}) LIMIT"
        roll = self.chance.random()
        if roll < 0.35:
            return self._insert(table, "INSERT IGNORE", self.chance.choice([1, 1, 3, 10]))
        if roll < 0.42:
            return self._insert(table, "REPLACE", 2)
        if roll < 0.48:
            insert = self._insert(table, "INSERT", 1)
            return f"{insert} ON DUPLICATE KEY UPDATE {self._assignments(table)}"
        if roll < 0.85:
            limit = self.chance.choice([1, 1, 2, 20])
            return f"UPDATE IGNORE {table.name} SET {self._assignments(table)} {some} {limit}"
        if roll < 0.9 and (links := self._links(table)):
            return self._delete_with_parent(table, links)
        return f"DELETE FROM {table.name} {some} {self.chance.choice([1, 1, 3])}"

    def _delete_with_parent(self, table, links):
        parent, pairs = self.chance.choice(list(table.foreign_keys.values()))
        matches = " AND ".join(
            f"c.{own} = p.{theirs} AND p.{theirs} = {links.get(own, 'NULL')}"
            for own, theirs in pairs.items()
        )
        return f"DELETE p, c FROM {parent} p, {table.name} c WHERE {matches}"

    def _insert(self, table, verb, rows):
        linked = {name for _, pairs in table.foreign_keys.values() for name in pairs}
        columns = [
            column
            for column in table.writable
            if column.name in linked or not column.nullable or self.chance.random() < 0.85
        ]
        tuples = []
        for _ in range(rows):
            row = {column.name: self._value(column) for column in columns} | self._links(table)
            tuples.append(f"({', '.join(row.values())})")
        names = ", ".join(column.name for column in columns)
        return f"{verb} INTO {table.name} ({names}) VALUES {', '.join(tuples)}"

    def _links(self, table):
        """Values for the foreign keys, from rows that exist, at times in another letter case."""
        links = {}
        for parent, pairs in table.foreign_keys.values():
            quoted = ", ".join(f"CONVERT(QUOTE({name}) USING utf8mb4)" for name in pairs.values())
            order = f"ORDER BY RAND({self.chance.getrandbits(30)})"
            for row in self.database.execute(f"SELECT {quoted} FROM {parent} {order} LIMIT 1"):
                recase = str.upper if self.chance.random() < 0.1 else str
                links |= dict(zip(pairs, map(recase, row), strict=True))
        return links

    def _assignments(self, table):
        count = min(len(table.writable), self.chance.choice([1, 1, 2, 4]))
        columns = self.chance.sample(table.writable, count)
        links = self._links(table)
        return ", ".join(f"{c.name} = {links.get(c.name) or self._new_value(c)}" for c in columns)

    def _new_value(self, column):
        kind = kind_of(column.type)
        if kind == "json" and self.chance.random() < 0.7:
            return self.chance.choice(
                [
                    f"JSON_SET({column.name}, '$.a', 'v{self.chance.randrange(99)}')",
                    f"JSON_REPLACE({column.name}, '$.b[0]', {self.chance.randrange(99)})",
                    f"JSON_REMOVE({column.name}, '$.b[1]')",
                ]
            )
        if kind == "int" and self.chance.random() < 0.3:
            return f"{column.name} + 1"  # Often the value that another row had just now.
        return self._value(column)

    def _value(self, column):
        if column.nullable and self.chance.random() < 0.12:
            return "NULL"
        return self.values.literal(column.type, column.collation)
