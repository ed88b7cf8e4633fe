"""With --on-rule-change reload, a table whose rules have changed is copied again."""

import pytest

from harness import KILLED, STOPPED, Pipeline
from harness.jsonl import read_folder
from harness.paimon import Lake
from support.reloads import SQL_TARGETS, copied, open_target, shadows, stop_before_swap

RELOAD = "--on-rule-change", "reload"
MASK = "--mask", "t.name=null"
KEY = "a-key-of-sixteen-bytes-or-more"


@pytest.fixture(params=SQL_TARGETS)
def target(request):
    return open_target(request)


def rows(target, query):
    return [tuple(row) for row in target.execute(query)]


def test_by_default_new_rules_are_refused_and_the_message_names_the_option(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink)
    assert "--on-rule-change reload" in pipeline.catch_up(*MASK, expect=2).log
    assert "other rules" in pipeline.command("check", *MASK, expect=1).output
    renamed = "--rename-column", "t.name=title"
    assert "will be copied again" in pipeline.command("check", *renamed, *RELOAD).output
    assert sqlite_sink.value("SELECT COUNT(name) FROM t") == 3


def test_each_kind_of_rule_can_come_and_go(source, target):
    pipeline = copied(source, target, *RELOAD)
    source.execute("ALTER TABLE t MODIFY name VARCHAR(20) NOT NULL")
    stop_before_swap(pipeline, "--filter", "t=v > 1", "--drop-column", "t.name")
    assert target.value("SELECT COUNT(name) FROM t") == 3
    pipeline.catch_up("--filter", "t=v > 1", "--drop-column", "t.name")
    assert rows(target, "SELECT * FROM t ORDER BY id") == [(2, 2), (3, 3)]

    digests = set()
    for key in KEY, KEY + "2":
        rules = "--mask", f"t.id=hmac:{key}", "--rename-column", "t.name=title"
        pipeline.catch_up(*rules)
        assert pipeline.verify(*rules)["rows"] == 3
        digests.add(target.value("SELECT id FROM t WHERE title = 'name1'"))
    assert len(digests) == 2

    log = pipeline.catch_up().log
    assert "t is reloaded" in log
    assert "u is reloaded" not in log
    assert rows(target, "SELECT id, v, name FROM t WHERE id = 1") == [(1, 1, "name1")]
    assert "reloaded" not in pipeline.catch_up().log
    assert shadows(target) == []


def test_the_rules_may_change_again_during_the_reload(source, target):
    pipeline = copied(source, target, *RELOAD)
    stop_before_swap(pipeline, "--drop-column", "t.v")
    pipeline.catch_up(*MASK)
    assert rows(target, "SELECT id, v, name FROM t WHERE id = 1") == [(1, 1, None)]
    assert pipeline.verify()["equal"]


@pytest.mark.parametrize("fault", ["sink.after_intent", "pipeline.after_alter"])
def test_a_new_route_copies_the_table_and_leaves_the_earlier_target(source, sink, fault):
    pipeline = copied(source, sink, *RELOAD)
    source.execute("DELETE FROM t WHERE id = 1")
    route = "--route", "t=other"
    pipeline.catch_up(*route, faults=f"{fault}=kill@1", expect=KILLED)
    pipeline.catch_up(*route)
    assert rows(sink, "SELECT id FROM other ORDER BY id") == [(2,), (3,)]
    assert sink.value("SELECT COUNT(*) FROM t") == 3


def test_one_shard_of_a_merged_table_gets_a_new_rule(source, sink):
    for shard in "s_1", "s_2":
        source.execute(f"CREATE TABLE {shard} (id INT PRIMARY KEY, v INT NOT NULL)")
        source.execute(f"INSERT INTO {shard} VALUES (1, 1)")
    pipeline = Pipeline(source, sink, "--route", "s_*=s", *RELOAD)
    pipeline.catch_up()
    pipeline.catch_up("--mask", "s_2.v=null")
    assert rows(sink, "SELECT v FROM s ORDER BY _tailrace_source") == [(1,), (None,)]
    assert pipeline.verify()["equal"]


def test_a_lake_table_gets_a_mask(source):
    lake = Lake()
    pipeline = copied(source, lake.address(), *RELOAD)
    pipeline.catch_up(*MASK)
    assert sorted(lake.rows(f"{source.name}.t")) == [(n, n, None) for n in (1, 2, 3)]


def test_consumers_get_the_table_again_behind_a_truncation(source, tmp_path):
    pipeline = copied(source, f"jsonl:{tmp_path}/out", *RELOAD)
    earlier = len(read_folder(tmp_path / "out"))
    pipeline.catch_up(*MASK)
    messages = read_folder(tmp_path / "out")[earlier:]
    assert [m["op"] for m in messages] == ["ddl", "truncate", "read", "read", "read"]
    assert [m["after"]["name"] for m in messages[2:]] == [None] * 3


def test_nothing_that_was_kept_is_lost_without_consent(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink, "--on-ddl", "additive", *RELOAD)
    source.execute("TRUNCATE t; INSERT INTO t VALUES (4, 4, 'name4')")
    pipeline.catch_up()
    assert "--delete-kept" in pipeline.catch_up(*MASK, expect=2).log
    assert sqlite_sink.value("SELECT COUNT(name) FROM t") == 4
    pipeline.catch_up(*MASK, "--delete-kept")
    assert sqlite_sink.execute("SELECT * FROM t") == [(4, 4, None)]


def test_an_extra_column_with_values_stops_the_reload(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink, *RELOAD)
    sqlite_sink.script("ALTER TABLE t ADD note INT; UPDATE t SET note = id")
    assert "column note of its own" in pipeline.catch_up(*MASK, expect=STOPPED).log
    pipeline.catch_up()


def test_a_misspelt_mask_does_not_expose_the_column(source, sqlite_sink):
    pipeline = copied(source, sqlite_sink, *RELOAD, *MASK)
    Pipeline(source, sqlite_sink, *RELOAD).catch_up("--mask", "t.nmae=null", expect=2)
    pipeline.catch_up()
    assert sqlite_sink.value("SELECT COUNT(name) FROM t") == 0
