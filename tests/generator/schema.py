"""Random tables and schema changes, and the definitions that the server then has."""

import itertools
from dataclasses import dataclass

from generator.values import is_large, kind_of
from harness import quote


@dataclass
class Column:
    name: str  # Quoted, like every name here.
    type: str
    collation: str | None
    nullable: bool
    generated: bool


@dataclass
class Table:
    name: str
    columns: list[Column]
    indexes: list[str]
    # By constraint name: the parent, and each column here with the one that it refers to.
    foreign_keys: dict[str, tuple[str, dict[str, str]]]

    @property
    def writable(self):
        return [column for column in self.columns if not column.generated]


def read_tables(database):
    tables = {}
    for name in database.tables():
        columns = [
            Column(quote(row[0]), row[1], row[2], row[3] == "YES", " GENERATED" in row[6])
            for row in database.execute(f"SHOW FULL COLUMNS FROM {quote(name)}")
        ]
        indexes = {quote(row[2]) for row in database.execute(f"SHOW INDEX FROM {quote(name)}")}
        tables[name] = Table(quote(name), columns, sorted(indexes), {})
    for name, constraint, column, parent, parent_column in database.execute(
        "SELECT table_name, constraint_name, column_name, referenced_table_name,"
        " referenced_column_name FROM information_schema.key_column_usage"
        " WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL"
        " ORDER BY constraint_name, ordinal_position"
    ):
        _, pairs = tables[name].foreign_keys.setdefault(quote(constraint), (quote(parent), {}))
        pairs[quote(column)] = quote(parent_column)
    return list(tables.values())


class Schemas:
    def __init__(self, chance, values):
        self.chance = chance
        self.values = values
        self._numbers = itertools.count(1)

    def name(self, stem):
        oddity = self.chance.choice([""] * 8 + [" x", "`", "'", "é", "-Z"])
        return quote(f"{stem}{next(self._numbers)}{oddity}")

    def create_table(self):
        pick = self.chance.choice
        first, second = self.name("c"), self.name("c")
        one, other = self.values.key_type(), self.values.key_type()
        order = pick(["ASC", "DESC"])
        key = pick(
            [
                f"{first} INT PRIMARY KEY",
                f"{first} BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY",
                f"{first} {one} PRIMARY KEY",
                f"{first} {one}, {second} {other}, PRIMARY KEY ({second} {order}, {first})",
                f"{first} VARCHAR(20), PRIMARY KEY ({first}(4))",
                f"{first} INT PRIMARY KEY, {second} {other} NULL UNIQUE",
                f"{first} SMALLINT PRIMARY KEY, {second} VARCHAR(3) NOT NULL UNIQUE",
                f"{first} {one} NOT NULL UNIQUE",
                f"{first} {one} NULL UNIQUE",
                f"{first} {one} NULL",
                f"{first} TINYINT",
            ]
        )
        parts = [key, *self._some_columns(6)]
        self.chance.shuffle(parts)
        options = pick(["", "", "", "ENGINE = MyISAM", f"COLLATE {self.values.collation()}"])
        return f"CREATE TABLE {self.name('t')} ({', '.join(parts)}) {options}"

    def create_family(self):
        """Tables four levels deep, joined by foreign keys that act, some to themselves."""
        pick = self.chance.choice
        statements, parents = [], []
        for level in range(5):
            table, own = self.name("f"), self.name("k")
            key = {own: pick(["INT", "INT", "VARCHAR(8) COLLATE utf8mb4_general_ci"])}
            parts = [f"{own} {key[own]} NOT NULL", *self._some_columns(2)]
            if parents:
                parent, parent_key = parents[-1] if level < 4 else pick(parents)
                link = {self.name("r"): column_type for column_type in parent_key.values()}
                # A link within the key passes a changed key on to the next level.
                in_key = self.chance.random() < 0.5
                parts += self._foreign_key(link, parent, parent_key, nullable=not in_key)
                key = link | key if in_key else key
            if len(key) == 1 and level < 4 and self.chance.random() < 0.5:
                parts += self._foreign_key({self.name("r"): key[own]}, table, key, nullable=True)
            if level < 4 or self.chance.random() < 0.5:
                parts.append(f"PRIMARY KEY ({', '.join(key)})")
            statements.append(f"CREATE TABLE {table} ({', '.join(parts)})")
            parents.append((table, key))
        return statements

    def change(self, table, other):
        """The statements of one schema change."""
        name, new = table.name, self.name("t")
        if self.chance.random() < 0.65:
            clauses = [self._alteration(table) for _ in range(self.chance.choice([1, 1, 1, 2, 3]))]
            return [f"ALTER TABLE {name} {', '.join(clauses)}"]
        column = self.chance.choice(table.columns).name
        columns = ", ".join(column.name for column in table.writable)
        return self.chance.choice(
            [
                [self.create_table()],
                [f"CREATE TABLE {new} AS SELECT {columns} FROM {name}"],
                [f"TRUNCATE {name}"],
                [f"DROP TABLE {name}", self.create_table()],
                [f"RENAME TABLE {name} TO {new}"],
                [f"RENAME TABLE {name} TO {new}, {other.name} TO {name}, {new} TO {other.name}"],
                # MariaDB may leave a MyISAM table behind under its old name as well.
                [
                    f"ALTER TABLE {name} ADD {self._column()}, RENAME TO {new}",
                    f"DROP TABLE IF EXISTS {name}",
                ],
                [f"CREATE UNIQUE INDEX {self.name('i')} ON {name} ({column})"],
                [f"OPTIMIZE TABLE {name}"],
                [
                    f"ALTER TABLE {name} PARTITION BY KEY () PARTITIONS 3",
                    f"ALTER TABLE {name} TRUNCATE PARTITION p1",
                ],
                [  # As online schema change tools do it.
                    f"CREATE TABLE {new} LIKE {name}",
                    f"ALTER TABLE {new} ADD {self._column()}",
                    f"INSERT IGNORE INTO {new} ({columns}) SELECT {columns} FROM {name}",
                    f"RENAME TABLE {name} TO {(old := self.name('t'))}, {new} TO {name}",
                    f"DROP TABLE {old}",
                ],
            ]
        )

    def _new_charset(self, table):
        charset = self.values.collation().split("_")[0]
        labelled = [column for column in table.columns if kind_of(column.type) in ("enum", "set")]
        # The server keeps the bytes of labels, and those that are then no text stop a pipeline.
        if any(column.collation.startswith("sjis") for column in labelled):
            return "sjis"
        return "utf8mb4" if labelled and charset.startswith(("utf16", "utf32", "ucs2")) else charset

    def _alteration(self, table):
        pick = self.chance.choice
        column = pick(table.columns)
        name = column.name
        place = pick(["", "", "FIRST", f"AFTER {pick(table.columns).name}"])
        wider = {"int": "BIGINT", "varchar": "VARCHAR(400)", "float": "DOUBLE", "date": "DATETIME"}
        storage = pick(["VIRTUAL", "STORED"])
        return pick(
            [
                *[f"ADD {self._column()} {place}"] * 4,
                *[f"DROP {name}"] * 2,
                f"ADD {self.name('c')} DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3)",
                f"ADD {self.name('c')} INT AS (LENGTH({name})) {storage}",
                f"MODIFY {name} {column.type} {pick(['NULL', 'NOT NULL'])} {place}",
                f"MODIFY {name} {wider.get(kind_of(column.type), column.type)}",
                f"CHANGE {name} {self._column()} {place}",
                f"RENAME COLUMN {name} TO {self.name('c')}",
                f"ALTER {name} SET DEFAULT {self._default(column.type)}",
                f"ADD {pick(['UNIQUE', 'INDEX', 'PRIMARY KEY'])} ({name})",
                f"DROP INDEX {pick(table.indexes or ['`PRIMARY`'])}",
                f"DROP FOREIGN KEY {pick(list(table.foreign_keys) or ['absent'])}",
                f"CONVERT TO CHARACTER SET {self._new_charset(table)}",
                f"COLLATE {self.values.collation()}",
                f"ENGINE = {pick(['InnoDB', 'MyISAM'])}",
            ]
        )

    def _some_columns(self, most):
        return [self._column() for _ in range(self.chance.randint(1, most))]

    def _column(self):
        column_type = self.values.column_type()
        default = f"DEFAULT {self._default(column_type)}"
        plain = ["NULL", "NULL", "NULL INVISIBLE"]
        # Rows that are already there would get a value that is no geometry, document or vector.
        demanding = [] if is_large(column_type) else ["NOT NULL", default, f"NOT NULL {default}"]
        return f"{self.name('c')} {column_type} {self.chance.choice(plain + demanding)}"

    def _default(self, column_type):
        if is_large(column_type):
            return "NULL"
        if "char" in column_type.lower() or "binary" in column_type.lower():
            return self.chance.choice(["''", "'d'", "''''", "'\\\\'"])
        return self.values.literal(column_type)

    def _foreign_key(self, columns, parent, parent_key, nullable):
        actions = ["CASCADE", "CASCADE", *(["SET NULL"] if nullable else [])]
        return [
            *(f"{name} {column_type}" for name, column_type in columns.items()),
            f"FOREIGN KEY ({', '.join(columns)}) REFERENCES {parent} ({', '.join(parent_key)})"
            f" ON DELETE {self.chance.choice(actions)} ON UPDATE {self.chance.choice(actions)}",
        ]
