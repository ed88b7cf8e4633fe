"""Which topic and partition a message goes to, and what every kind of consumer ends with."""

import json
import signal

import pytest

from harness import KILLED, STOPPED, Pipeline, assert_equal
from harness.kafka import Record
from support.message_consumer import Consumer, compacted

COMPACT = {"cleanup.policy": "compact"}
TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES " + ", ".join(
    f"({n}, {n})" for n in range(1, 21)
)


def tables_by_topic(broker, prefix):
    topics = [topic for topic in broker.topics(prefix) if topic != prefix]
    found = {topic: set() for topic in topics}
    for record in broker.read(*topics):
        found[record.topic].add(record.json["table"])
    return found


def test_two_tables_never_share_a_topic(source, broker, prefix):
    def create(*names):
        for name in names:
            source.execute(
                f"CREATE TABLE `{name}` (id INT PRIMARY KEY); INSERT `{name}` VALUES (1)"
            )

    create("订单", "用户", "a b", "a_b")
    pipeline = Pipeline(source, broker.address(prefix, format="tailrace"))
    pipeline.catch_up()
    first = tables_by_topic(broker, prefix)
    create("一二", "a.b")
    source.execute("INSERT `订单` VALUES (2); INSERT `用户` VALUES (2)")
    pipeline.catch_up()
    found = tables_by_topic(broker, prefix)
    assert sorted(map(len, found.values())) == [1] * 6
    assert first.items() < found.items()
    assert found[f"{prefix}.{source.name}.a_b"] == {"a_b"}


@pytest.mark.parametrize("first", ["short", "long"])
def test_nested_prefixes_never_share_a_topic(source, broker, prefix, first):
    source.execute("CREATE TABLE `c.d` (id INT PRIMARY KEY); CREATE TABLE d LIKE `c.d`")
    source.execute("INSERT `c.d` VALUES (1); INSERT d VALUES (1)")
    longer = f"{prefix}.{source.name}"
    short = Pipeline(source, broker.address(prefix, format="tailrace"), "--tables", "*.c?d")
    long = Pipeline(source, broker.address(longer, format="tailrace"), "--exclude", "*.c?d")
    long.options += ["--route", f"{source.name}.d=c.d"]
    for pipeline in (short, long) if first == "short" else (long, short):
        pipeline.catch_up()
    found = tables_by_topic(broker, longer)
    assert sorted(map(list, found.values())) == [["c.d"], ["d"]]
    assert found[f"{longer}.c.d"] == {"c.d" if first == "short" else "d"}


def test_a_prefix_that_is_a_tables_topic_is_refused(source, broker, prefix):
    source.execute(TABLE)
    Pipeline(source, broker.address(prefix)).catch_up()
    log = Pipeline(source, broker.address(f"{prefix}.{source.name}.t")).catch_up(expect=2).log
    assert f"which a table has under the prefix {prefix}" in log


def test_settings_that_respell_keys_are_refused_unless_tables_are_sent_afresh(
    source, broker, prefix
):
    def writer(*options, **settings):
        return Pipeline(source, broker.address(prefix, **settings), *options)

    source.execute(TABLE)
    topic = f"{prefix}.{source.name}.t"
    broker.create_topic(topic, **COMPACT)
    writer().catch_up()
    writer(values="exact", decimals="string").catch_up()  # Neither bears on an INT.
    refusal = f"the messages of {source.name}.t were written with format=debezium"
    assert refusal in writer(schemas="false").command("check", expect=1).output
    assert refusal in writer(format="tailrace").catch_up(expect=2).log
    source.execute("DELETE FROM t WHERE id > 1")
    writer("--name", "new", "--replace", "default", format="tailrace").catch_up()
    assert [record.key for record in compacted(broker.read(topic))] == [b'{"id":1}']


def test_keys_of_the_first_release_are_respelt_only_if_that_is_accepted(source, broker, prefix):
    source.execute("CREATE TABLE t (day DATE PRIMARY KEY); INSERT t VALUES ('2026-01-02')")
    Pipeline(source, broker.address(prefix)).catch_up()
    # That release did not store its settings.
    broker.send([Record(f"_tailrace.{prefix}", b'1 checkpoint "default" sink/spelling', None)])
    exact = broker.address(prefix, values="exact")
    assert "accept=new-keys" in Pipeline(source, exact).catch_up(expect=2).log
    Pipeline(source, f"{exact}&accept=new-keys").catch_up()
    source.execute("INSERT t VALUES ('2026-01-03')")
    Pipeline(source, exact).catch_up()
    keys = [json.loads(r.key)["payload"] for r in broker.read(f"{prefix}.{source.name}.t")]
    assert keys == [{"day": 20455}, {"day": "2026-01-03"}]


def test_a_topic_of_the_first_release_keeps_its_table(source, broker, prefix):
    source.execute(
        "CREATE TABLE `一二` (id INT PRIMARY KEY); CREATE TABLE `订单` LIKE `一二`;"
        "INSERT `一二` VALUES (1); INSERT `订单` VALUES (1)"
    )
    donor = broker.new_prefix()
    Pipeline(source, broker.address(donor), "--tables", "*.订单").catch_up()
    # That release kept definitions, but no record of whose a topic is.
    state, topic = f"_tailrace.{prefix}", f"{prefix}.{source.name}.__"
    broker.create_topic(state, **COMPACT)
    broker.create_topic(topic)
    stored = broker.read(f"_tailrace.{donor}")
    broker.send(Record(state, r.key, r.value) for r in stored if r.key.startswith(b"1 table "))
    Pipeline(source, broker.address(prefix, format="tailrace")).catch_up()
    assert tables_by_topic(broker, prefix)[topic] == {"订单"}


@pytest.mark.parametrize(
    ("partitions", "policy", "word"),
    [(1, "delete", "cleanup.policy"), (6, "compact", "6 partitions")],
)
def test_a_state_topic_that_would_lose_checkpoints_is_refused(
    source, broker, prefix, partitions, policy, word
):
    broker.create_topic(f"_tailrace.{prefix}", partitions, **{"cleanup.policy": policy})
    pipeline = Pipeline(source, broker.address(prefix))
    assert word in pipeline.command("check", expect=1).output
    assert word in pipeline.catch_up(expect=2).log


def test_the_state_topics_segments_suit_confluent_cloud(source, broker, prefix):
    Pipeline(source, broker.address(prefix)).catch_up()
    assert int(broker.settings(f"_tailrace.{prefix}")["segment.bytes"]) >= 52428800


@pytest.mark.parametrize("suffix", ["", ".copy"])
def test_a_loop_is_refused_before_anything_is_written(broker, prefix, suffix):
    broker.create_topic(f"{prefix}.shop.t")
    pipeline = Pipeline(broker.address(prefix), broker.address(prefix + suffix))
    assert "loop" in pipeline.command("check", expect=1).output
    assert "loop" in pipeline.catch_up(expect=2).log
    assert not broker.topics(f"_tailrace.{prefix}")


def shard(source, broker, prefix, name, *options):
    """A pipeline that sends the table of that name to the topic of shop.t."""
    source.execute(f"CREATE TABLE IF NOT EXISTS {name} (id INT PRIMARY KEY, v INT)")
    return Pipeline(
        source,
        broker.address(prefix),
        *("--name", name, "--tables", f"*.{name}", "--route", f"{source.name}.{name}=shop.t"),
        *("--lease-timeout", "2s", *options),
    )


def test_a_topic_has_one_writer_until_another_replaces_it(source, broker, prefix):
    east, west = (shard(source, broker, prefix, name) for name in ("east", "west"))
    source.execute("INSERT east VALUES (1, 1); INSERT west VALUES (2, 2)")
    east.catch_up()
    refusal = "shop.t belongs to the pipeline 'east'"
    assert refusal in west.command("check", expect=1).output
    assert refusal in west.catch_up(expect=2).log
    west.catch_up("--replace", "east")
    rows = Consumer("debezium").read_records(broker.read(f"{prefix}.shop.t")).rows("t")
    assert rows == [{"id": 2, "v": 2}]
    assert "has replaced this one" in east.catch_up(expect=2).log


def test_of_two_writers_that_start_at_once_one_gets_the_topic(source, broker, prefix):
    east = shard(source, broker, prefix, "east", "--lease-timeout", "20s")
    west = shard(source, broker, prefix, "west")
    first = east.start("--until", "caught-up", faults="pipeline.after_claim=freeze")
    first.wait_until_frozen()
    second = west.start("--until", "caught-up")
    second.wait_for_log("waiting for another pipeline")
    first.signal(signal.SIGCONT)
    first.wait()
    second.wait(2)
    assert "belongs to the pipeline 'east'" in second.log


def test_a_writer_that_died_while_claiming_holds_up_no_other(source, broker, prefix):
    shard(source, broker, prefix, "east").start(faults="pipeline.after_claim=kill").wait(KILLED)
    west = shard(source, broker, prefix, "west")
    source.execute("INSERT west VALUES (2, 2)")
    west.catch_up()
    assert len(broker.read(f"{prefix}.shop.t")) == 1


def test_a_writer_that_was_frozen_past_its_lease_writes_no_row(source, broker, prefix):
    east, west = (shard(source, broker, prefix, name) for name in ("east", "west"))
    source.execute("INSERT east VALUES (1, 1); INSERT west VALUES (2, 2)")
    first = east.start("--until", "caught-up", faults="pipeline.after_claim=freeze")
    first.wait_until_frozen()
    west.catch_up()
    first.signal(signal.SIGCONT)
    first.wait(2)
    rows = Consumer("debezium").read_records(broker.read(f"{prefix}.shop.t")).rows("t")
    assert rows == [{"id": 2, "v": 2}]


def test_truncations_leave_the_state_topic_once_their_messages_have_gone(
    source, sqlite_sink, broker, prefix
):
    def events():
        latest = {record.key: record.value for record in broker.read(f"_tailrace.{prefix}")}
        kept = (value for key, value in latest.items() if key.startswith(b"1 event ") and value)
        return [json.loads(value)["kind"] for value in kept]

    source.execute(TABLE)
    # With truncates=false no message is lost to the reader, which then depends on events alone.
    writer = Pipeline(source, broker.address(prefix, partitions=1, truncates="false"))
    reader = Pipeline(broker.address(prefix), sqlite_sink)
    writer.catch_up()
    reader.catch_up()
    source.execute("TRUNCATE t; ALTER TABLE t RENAME COLUMN v TO w; TRUNCATE t; TRUNCATE t")
    writer.catch_up()
    writer.catch_up()
    assert events() == ["create", "truncate", "alter", "truncate", "truncate"]
    topic = f"{prefix}.{source.name}.t"
    broker.delete_before(topic, broker.ends(topic)[topic, 0])
    source.execute("INSERT t VALUES (99, 0)")
    writer.catch_up()
    assert events() == ["create", "truncate", "alter", "truncate"]
    reader.catch_up()
    assert_equal(source, sqlite_sink)


def test_a_group_that_is_denied_is_named(source, broker, prefix):
    broker.deny_group(f"tailrace.{prefix}")
    address = broker.user_address(prefix)
    assert f"the group tailrace.{prefix}\n" in Pipeline(source, address).catch_up(expect=2).log


def test_a_topic_whose_settings_are_hidden_is_not_written(source, broker, prefix):
    source.execute(TABLE)
    topic = f"{prefix}.{source.name}.t"
    broker.create_topic(topic, **COMPACT)
    broker.hide_settings(topic)
    pipeline = Pipeline(source, broker.user_address(prefix))
    assert "DescribeConfigs" in pipeline.catch_up(expect=2).log
    assert broker.read(topic) == []


def test_keys_stay_in_their_partitions_when_more_are_added(source, broker, prefix):
    source.execute(TABLE)
    topic = f"{prefix}.{source.name}.t"
    writer = Pipeline(source, broker.address(prefix, format="tailrace", partitions=1))
    writer.catch_up()
    broker.add_partitions(topic, 4)
    source.execute("UPDATE t SET v = 0")
    assert "keys stay in the first 1" in writer.catch_up().log
    assert {record.partition for record in broker.read(topic)} == {0}
    source.execute("TRUNCATE t;" + TABLE.split(";")[1])
    writer.catch_up()
    records = broker.read(topic)
    assert {record.partition for record in records if record.key} == {0, 1, 2, 3}
    Consumer("tailrace").read_records(records).assert_has(source, "t")


REMOVALS = {
    "truncate": "TRUNCATE t",
    "drop": "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, v INT)",
}


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("policy", ["delete", "compact"])
def test_a_table_that_is_emptied_is_so_in_each_partition(source, broker, prefix, policy, removal):
    source.execute(TABLE)
    topic = f"{prefix}.{source.name}.t"
    broker.create_topic(topic, 3, **{"cleanup.policy": policy})
    writer = Pipeline(source, broker.address(prefix))
    writer.catch_up()
    source.execute(
        f"INSERT INTO t VALUES (99, 0); {REMOVALS[removal]}; INSERT INTO t VALUES (3, 0)"
    )
    writer.catch_up()
    records = broker.read(topic)
    Consumer("debezium").read_records(records).assert_has(source, "t")
    if policy == "compact":
        assert [json.loads(r.key)["payload"] for r in compacted(records)] == [{"id": 3}]


def test_a_compacted_topic_is_refused_for_a_table_with_no_key(source, broker, prefix):
    source.execute("CREATE TABLE t (v INT); INSERT INTO t VALUES (1)")
    broker.create_topic(f"{prefix}.{source.name}.t", **COMPACT)
    assert "is compacted" in Pipeline(source, broker.address(prefix)).catch_up(expect=STOPPED).log


def test_a_compacted_topic_is_refused_an_update_that_lacks_a_value(source, broker, prefix):
    source.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT, body TEXT); INSERT t VALUES (1,1,'a')"
    )
    broker.create_topic(f"{prefix}.{source.name}.t", **COMPACT)
    writer = Pipeline(source, broker.address(prefix))
    writer.catch_up()
    source.execute("SET binlog_row_image = NOBLOB; UPDATE t SET v = 2; SET binlog_row_image = FULL")
    assert "t.body out of an update" in writer.catch_up(expect=STOPPED).log
