"""What doctor makes of damaged files and of ailing pipelines, and the warnings that come first."""

import json
import shutil
import time

import pytest

from harness import Pipeline, free_port, tailrace
from harness.logs import Place, log_end, purge, rotate

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)"


def doctor(*files, expect=1):
    return json.loads(tailrace("doctor", "--json", *files, expect=expect).output)["files"]


def causes(pipeline, expect=1):
    report = json.loads(pipeline.command("doctor", "--json", expect=expect).output)
    of_hosts = [problem for host in report["hosts"] for problem in host["problems"]]
    return [problem["cause"] for problem in report["problems"] + of_hosts]


@pytest.fixture(params=["gtid", "offset", "mariadb"])
def log(request, server_of, tmp_path):
    """A copy of a closed log with five transactions, and where each starts and the last ends."""
    server = (
        request.getfixturevalue("plain_server")
        if request.param == "offset"
        else server_of("8.4" if request.param == "gtid" else "mariadb")
    )
    source = server.create_database("shop")
    source.execute(f"{TABLE}; CREATE TABLE u LIKE t")
    rotate(server)
    starts = []
    for sql in [
        "INSERT INTO t VALUES (1, 'one')",
        "BEGIN; INSERT INTO t VALUES (2, 'two'); INSERT INTO u VALUES (2, 'deux'); COMMIT",
        "ALTER TABLE u ADD w INT",
        "DELETE FROM t WHERE id = 1",
        "UPDATE t SET v = 'five'",
    ]:
        starts.append(log_end(server).offset)
        source.execute(sql)
    end = log_end(server)
    rotate(server)
    return Place(shutil.copy(end.path, tmp_path / end.path.name), 0), [*starts, end.offset]


def test_a_file_is_sound_damaged_or_torn(log):
    file, starts = log
    intact = file.path.read_bytes()
    [sound] = doctor(file.path, expect=0)
    assert (sound["transactions"], sound["damage"], sound["notes"]) == (5, [], [])
    lines = tailrace("dump", file.path).messages
    ids = list(dict.fromkeys(line["txn"] for line in lines))

    value = file.find(b"\x03\x00two")
    value.flip()
    (file + starts[3] + 5).overwrite(bytes(starts[4] - starts[3] - 10))
    [report] = doctor(file.path)
    flipped, zeroed = report["damage"]
    assert report["transactions"] == 3
    assert flipped["start"] < value.offset < flipped["end"] < starts[2]
    assert "checksum" in flipped["cause"]
    assert flipped["tables"] == ["shop.t", "shop.u"]
    assert flipped["lost"].startswith(ids[1])
    assert (flipped["last_good"], flipped["next_good"]) == (ids[0], ids[2])
    assert flipped["from_time"] <= flipped["to_time"]
    assert (zeroed["start"], zeroed["end"], zeroed["resume_offset"]) == (
        starts[3],
        *[starts[4]] * 2,
    )
    assert zeroed["lost"] in (ids[3], "any transactions that start in these bytes")
    output = tailrace("doctor", file.path, expect=1).output
    assert f"--start-position {starts[2]}" in output
    assert "tailrace recover with the same pipeline file" in output

    # The flag that says that the server has the file open is outside the checksum.
    for cut in starts[4] + 10, starts[5] - 3, starts[5] - 31:
        for in_use in 0, 1:
            file.path.write_bytes(intact[:21] + bytes([in_use]) + intact[22:cut])
            [report] = doctor(file.path, expect=1 - in_use)
            assert [each["kind"] for each in report["damage"]] == ["torn-tail"]
            assert report["transactions"] == 4

    file.path.write_bytes(intact[: starts[5]])
    assert "no closing event" in tailrace("doctor", file.path).output


def test_every_flipped_byte_is_found_and_nothing_else_is_blamed(log, tmp_path):
    file, _ = log
    intact = file.path.read_bytes()
    copies = []
    for offset in range(len(intact)):
        copies.append(tmp_path / f"{offset}.bin")
        copies[-1].write_bytes(intact)
        Place(copies[-1], offset).flip(1 << (offset + 1) % 8)
    for offset, report in enumerate(doctor(*copies)):
        [damage] = report["damage"]
        assert damage["kind"] == "damage", offset
        assert damage["start"] <= offset < damage["end"] < damage["start"] + 300
        assert report["transactions"] >= 4


def test_real_logs_of_every_version_are_sound(shared_data):
    files = [
        path
        for path in shared_data.rglob("*")
        if path.is_file() and path.open("rb").read(4) == b"\xfebin"
    ]
    assert files
    for report in doctor(*files, expect=None):
        assert [each for each in report["damage"] if each["kind"] == "damage"] == [], report["path"]


def test_what_is_no_log_is_refused(tmp_path):
    for name, contents in ("empty", b""), ("zeros", bytes(5000)):
        (tmp_path / name).write_bytes(contents)
        assert "not a binary log" in tailrace("doctor", tmp_path / name, expect=2).log
    assert "missing" in tailrace("doctor", tmp_path / "missing", expect=2).log


def test_the_causes_of_a_stop_are_told_apart(source, sqlite_sink, tmp_path):
    server = source.server
    source.execute(f"{TABLE}; INSERT INTO t VALUES (1, 'a')")
    pipeline = Pipeline(source, sqlite_sink)
    assert causes(pipeline, expect=0) == []
    pipeline.catch_up()
    file = tmp_path / "shop.yaml"
    file.write_text(f"source: {source.source_address}\nsink: {sqlite_sink.sink_address}\n")
    assert "Nothing is wrong" in tailrace("doctor", file).output

    def through(old, new):
        return Pipeline(source.source_address.replace(old, new), sqlite_sink)

    assert causes(through(f":{server.port}", f":{free_port()}")) == ["network"]
    assert causes(through("reader-secret", "wrong-secret")) == ["grants"]
    assert causes(through("reader:reader-secret", "writer:writer-secret")) == ["grants"]
    assert causes(through(source.name, f"{source.name}?server-id={server.port}")) == ["server-id"]

    source.execute("ALTER TABLE t ADD w INT")
    pipeline.catch_up("--on-ddl", "stop", expect=3)
    assert causes(pipeline) == ["schema"]
    pipeline.catch_up()

    sqlite_sink.execute("DELETE FROM t")
    source.execute("UPDATE t SET v = 'b'")
    pipeline.catch_up(expect=3)
    assert causes(pipeline) == ["conflict"]
    output = pipeline.command("doctor", expect=1).output
    assert "--repair" in output
    assert "secret" not in output
    assert f"tailrace verify {file} --repair" in tailrace("doctor", file, expect=1).output


def test_a_rival_reader_is_named_and_doctor_is_none(source, sqlite_sink, tmp_path):
    source.execute(TABLE)
    address = source.source_address + "?server-id=78"
    pipeline = Pipeline(address, sqlite_sink)
    process = pipeline.start()
    pipeline.wait_until_streaming()
    assert causes(pipeline, expect=0) == []
    source.execute("INSERT INTO t VALUES (1, 'a')")
    process.wait_for(lambda: sqlite_sink.execute("SELECT * FROM t"), "the row")
    Pipeline(address, f"jsonl:{tmp_path}").catch_up()
    process.wait(expect=2)
    assert causes(pipeline) == ["server-id"]


def test_a_diverged_host_is_named_and_the_target_can_be_made_to_match(source, sqlite_sink):
    source.execute(f"{TABLE}; INSERT INTO t VALUES (1, 'kept'), (2, 'taken back')")
    pipeline = Pipeline(source, sqlite_sink)
    pipeline.catch_up()
    source.execute("DELETE FROM t WHERE id = 2; RESET BINARY LOGS AND GTIDS")
    assert "position set --to latest" in pipeline.catch_up(expect=3).log
    assert causes(pipeline) == ["diverged"]
    pipeline.command("position set", "--to", "latest")
    source.execute("INSERT INTO t VALUES (3, 'new')")
    pipeline.catch_up()
    pipeline.assert_equal()


def test_check_and_status_warn_of_what_leads_to_a_gap(source, sqlite_sink):
    source.execute(TABLE)
    pipeline = Pipeline(source.source_address + "?accept=no-checksums", sqlite_sink)
    pipeline.catch_up()
    assert pipeline.status()["retention_left_seconds"] == 30 * 24 * 3600
    source.execute("INSERT INTO t VALUES (1, 'unread')")
    try:
        source.execute("SET GLOBAL binlog_checksum = NONE")
        source.execute("SET GLOBAL binlog_expire_logs_seconds = 1")
        time.sleep(1)
        assert pipeline.status()["retention_left_seconds"] == 0
        for command in "check", "status":
            output = pipeline.command(command).output
            for words in "no checksums", "sync_binlog is 0", "past the source's retention":
                assert output.count(words) == 1
    finally:
        source.execute("SET GLOBAL binlog_expire_logs_seconds = DEFAULT")
        source.execute("SET GLOBAL binlog_checksum = CRC32")
        purge(source.server)
