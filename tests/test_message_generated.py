"""Random changes, with foreign keys and through kills, add up to the source's rows in each format.

The seed is in each test's name. TAILRACE_SEED=N runs every test with that seed instead.
"""

import os
import random
from collections import Counter

import pytest
from message_consumer import FORMATS, Consumer, parse
from postgres_judge import assert_replicated

from generator import Workload
from generator.postgres import PostgresWorkload
from generator.schema import read_tables
from harness import KILLED, Pipeline, assert_equal
from harness.jsonl import read_folder

STEPS = 60
POINTS = ["pipeline.before_commit", "ledger.after_commit", "pipeline.after_alter"]
# Only Tailrace's own format has a spelling for text that is not Unicode.
FORESEEN_STOP = "Use format=tailrace, which carries every value"
# Every worker must collect the same tests, and they all share this identifier of the run.
_FRESH = random.Random(os.environ.get("PYTEST_XDIST_TESTRUNUID"))


def with_seeds(*short):
    """A run of each of these formats, and when soaking, of every format with ten new seeds or with
    those that TAILRACE_SEEDS=FIRST-LAST names."""
    if "TAILRACE_SEED" in os.environ:
        runs = [(form, int(os.environ["TAILRACE_SEED"])) for form in FORMATS]
    else:
        seeds = _FRESH.sample(range(10**6), 10)
        if span := os.environ.get("TAILRACE_SEEDS"):
            first, last = map(int, span.split("-"))
            seeds = range(first, last + 1)
        long = [pytest.param(f, seed, marks=pytest.mark.soak) for seed in seeds for f in FORMATS]
        runs = [(form, 1) for form in short] + long
    return pytest.mark.parametrize(("form", "seed"), runs)


class WholeRows(Workload):
    """Messages need whole row images."""

    def _setting(self):
        return f"time_zone = '{self.chance.choice(['+00:00', '-09:30'])}'"


class FixedTables(WholeRows):
    """For a consumer that reads no DDL."""

    def _change_schema(self):
        self._run(f"TRUNCATE {self.chance.choice(self.tables).name}")


def feed(workload, address, seed):
    """Runs the workload beside a pipeline that is killed, and then lets that catch up."""
    chance = random.Random(seed)
    pipeline = Pipeline(workload.database, address, "--lease-timeout", "2s")
    workload.create()
    for _ in range(3):
        fault = f"{chance.choice(POINTS)}=kill@{chance.randint(1, 8)}"
        process = pipeline.start("--batch-rows", chance.choice([1, 20, 5000]), faults=fault)
        for _ in range(STEPS):
            workload.step()
        process.kill()
        assert process.status == KILLED or FORESEEN_STOP in process.log, process.log
    if pipeline.catch_up(expect=None).status != 0:
        assert FORESEEN_STOP in pipeline.catch_up(expect=3).log
        pytest.skip("it stopped, as foreseen, at text that is not Unicode")


def key_columns(source, table):
    """Those of the primary key, or else of the first unique one whose columns are NOT NULL."""
    indexes = {}
    for _, repeats, name, _, column, *rest in source.execute(f"SHOW INDEX FROM {table.name}"):
        indexes.setdefault(name, []).append(None if repeats or rest[4] else column)
    return next((columns for columns in indexes.values() if None not in columns), [])


@with_seeds(*FORMATS)
def test_a_consumer_of_files_ends_with_the_sources_rows(source, tmp_path, form, seed):
    with (tmp_path / "statements.sql").open("w") as journal:
        feed(
            FixedTables(source, seed, journal),
            f"jsonl:{tmp_path}/feed?format={form}&values=exact",
            seed,
        )
    tables = {bare(table.name): table for table in read_tables(source)}
    keys = {name: key_columns(source, table) for name, table in tables.items()}
    consumer = Consumer(form, keys).read_lines(read_folder(tmp_path / "feed"))
    for name, table in tables.items():
        # Every format spells these alike, and they include each key and foreign key of the family.
        plain = [
            bare(column.name)
            for column in table.columns
            if column.type.split("(")[0] in ("int", "smallint", "mediumint", "varchar")
            and (column.collation or "utf8").startswith("utf8")
        ]
        expected = source.execute(
            f"SELECT {', '.join(['0', *map(quote, plain)])} FROM {table.name}"
        )
        found = [[0, *(row[column] for column in plain)] for row in consumer.rows(name)]
        assert as_text(found) == as_text(expected), name


@with_seeds("debezium")
def test_both_readers_of_kafka_end_with_the_sources_rows(
    source, sqlite_sink, broker, prefix, tmp_path, form, seed
):
    with (tmp_path / "statements.sql").open("w") as journal:
        address = broker.address(prefix, format=form, values="exact", partitions=2)
        feed(WholeRows(source, seed, journal), address, seed)
    reader = Pipeline(broker.address(prefix), sqlite_sink)
    reader.start(faults=f"pipeline.after_alter=kill@{seed % 5 + 1}").wait(KILLED)
    reader.catch_up()
    assert_equal(source, sqlite_sink)
    counts = {
        bare(t.name): source.value(f"SELECT COUNT(*) FROM {t.name}") for t in read_tables(source)
    }
    topics = [topic for topic in broker.topics(prefix) if topic != prefix]
    assert count_rows(form, broker.read(*topics)) == +Counter(counts)


@with_seeds("tailrace")
def test_postgres_goes_through_kafka(
    postgres_server, postgres_sink, broker, prefix, tmp_path, form, seed
):
    chance = random.Random(seed)
    address = broker.address(prefix, format=form, values="exact", partitions=2)
    address += "&decimals=string" if form == "debezium" else ""
    with postgres_server.database() as source, (tmp_path / "statements.sql").open("w") as journal:
        writer = Pipeline(
            f"{source.address}?replica-identity=full", address, "--lease-timeout", "2s"
        )
        workload = PostgresWorkload(source, seed, journal)
        workload.create()
        writer.catch_up()
        for _ in range(2):
            process = writer.start(faults=f"{chance.choice(POINTS)}=kill@{chance.randint(1, 8)}")
            for _ in range(STEPS):
                workload.step()
            process.kill()
        workload.finish()
        workload.connection.close()
        writer.catch_up()
        Pipeline(broker.address(prefix), postgres_sink).catch_up()
        assert_replicated(source, postgres_sink)
        counts = {name: len(table.rows) for name, table in postgres_sink.contents().items()}
    topics = [topic for topic in broker.topics(prefix) if topic != prefix]
    assert count_rows(form, broker.read(*topics)) == +Counter(counts)


def count_rows(form, records):
    """By the messages' keys alone, as a consumer that knows nothing of the tables' columns."""
    partitions = {}
    for record in records:
        if record.value is None:
            continue
        kind, table, old, new = parse(form, record.json)
        rows = partitions.setdefault((table, record.partition), Counter())
        if kind == "truncate":
            rows.clear()
        elif record.key is None:
            rows[None] += (new is not None) - (old is not None)
        else:
            rows[record.key] = int(new is not None)
    counts = Counter()
    for (table, _), rows in partitions.items():
        counts[table] += rows.total()
    return +counts


def quote(name):
    return "`" + name.replace("`", "``") + "`"


def bare(quoted):
    return quoted[1:-1].replace("``", "`")


def as_text(rows):
    return Counter(tuple(None if cell is None else str(cell) for cell in row) for row in rows)
