"""One sysbench log as messages: from its file, and live from the server."""

import json
import shutil
import socket
import struct
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pymysql

from bench import measure
from bench.measure import Cost
from bench.report import Effort, Figures, judge
from bench.sysbench import TRANSACTIONS, Sysbench
from harness import GTIDS, PROGRAM, MysqlDatabase, Pipeline, Server, install, scratch_directory
from harness.debezium import Debezium

OWN, AS_DEBEZIUM = "tailrace run jsonl:", "tailrace run jsonl:?format=debezium"
QUERIES = {OWN: "", AS_DEBEZIUM: "?format=debezium&schemas=false"}
DEBEZIUM_TUNING = {
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
    "include.schema.changes": "false",
    "tombstones.on.delete": "false",
    "offset.flush.interval.ms": "1000",
    "max.batch.size": "8192",
    "max.queue.size": "32768",
    "poll.interval.ms": "5",
    "snapshot.mode": "no_data",
}


def run(effort: Effort) -> None:
    transactions = effort.scaled(TRANSACTIONS)
    with Server(*GTIDS) as server:
        source = server.create_database("sbtest")
        workload = Sysbench(source, effort)
        engine = Debezium(source, "bench", DEBEZIUM_TUNING, quick=False)
        with engine:
            engine.wait_until_streaming()
            source.execute("UPDATE sbtest1 SET k = k + 1 WHERE id = 1")
            engine.wait_for(engine.records, "a first change")
        rounds = [
            {label: follower(source, label) for label in QUERIES} for _ in range(effort.rounds)
        ]
        log = workload.write_log(transactions)
        title = f"{transactions:,} transactions, {log.stat().st_size / 1e6:.0f} MB"
        changes = dump(effort, log, title)
        stream(source, log, rounds, engine, changes, title)


def follower(source: MysqlDatabase, label: str) -> tuple[Pipeline, Path]:
    """A pipeline that stands at the log's end, and its folder."""
    folder, address = scratch_directory(), f"{source.source_address}?ssl-mode=disabled"
    pipeline = Pipeline(address, f"jsonl:{folder}{QUERIES[label]}", "--from", "latest")
    pipeline.catch_up()
    return pipeline, folder


def dump(effort: Effort, log: Path, title: str) -> int:
    """Returns the number of changes."""
    options = ["--no-defaults", "-v", "--base64-output=decode-rows"]
    mysqlbinlog: list[str | Path] = [install.mysql_tool("mysqlbinlog"), *options, log]
    ours: list[str | Path] = [PROGRAM, "dump", log]
    expected = count_changes(mysqlbinlog, operation_in_mysqlbinlog)
    found = count_changes(ours, lambda line: str(json.loads(line)["op"]))
    if found != expected or not found:
        raise AssertionError(f"dump found {found}, and mysqlbinlog {expected}")

    figures = Figures(f"Reading a log file: {title}")
    for _ in range(effort.rounds):
        figures.add("mysqlbinlog -v", measure.run(mysqlbinlog))
        figures.add("tailrace dump", measure.run(ours))
    figures.show(f"Both count {found.total():,} changes, alike by kind.")
    figures.compare("tailrace dump", "mysqlbinlog -v", at_least=20)
    return found.total()


def operation_in_mysqlbinlog(line: bytes) -> str | None:
    is_change = line.startswith((b"### INSERT ", b"### UPDATE ", b"### DELETE "))
    return line[4:10].decode().lower() if is_change else None


def count_changes(
    command: list[str | Path], operation: Callable[[bytes], str | None]
) -> Counter[str]:
    with tempfile.TemporaryFile() as output:
        measure.run(command, output)
        output.seek(0)
        return Counter(filter(None, map(operation, output)))


def stream(
    source: MysqlDatabase,
    log: Path,
    rounds: list[dict[str, tuple[Pipeline, Path]]],
    engine: Debezium,
    changes: int,
    title: str,
) -> None:
    """No reader uses TLS, and each that writes does so to memory-backed files."""
    limit, rival = "a client that only receives", "Debezium's engine"
    keeper = "a client that saves the raw log"
    figures = Figures(f"The live stream: {title}")
    offsets = engine.offsets.read_bytes()
    for followers in rounds:
        figures.add(limit, measure.with_servers(partial(receive, source, log), source.server))
        with tempfile.TemporaryFile(dir=scratch_directory(), buffering=0) as kept:
            save = partial(receive, source, log, kept.write)
            figures.add(keeper, measure.with_servers(save, source.server))
        for label, (pipeline, folder) in followers.items():
            work = partial(measure.catch_up, pipeline)
            figures.add(label, measure.with_servers(work, source.server))
            lines = sum(file.read_bytes().count(b"\n") for file in folder.glob("*.jsonl"))
            if lines != changes:
                raise AssertionError(f"{label} wrote {lines} of {changes} changes")
            shutil.rmtree(folder)
        engine.offsets.write_bytes(offsets)
        figures.add(rival, pace_of_second_half(engine, changes))
    figures.show(f"Each writer wrote {changes:,} changes.")
    figures.compare(OWN, limit, at_least=0.8)
    figures.compare(OWN, keeper)
    figures.compare(AS_DEBEZIUM, rival, at_least=10)
    share = figures.memory(AS_DEBEZIUM) / figures.memory(rival)
    judge(f"Memory beside {rival}", share, at_most=0.1)


def receive(source: MysqlDatabase, log: Path, keep: Callable[[memoryview], object] = len) -> Cost:
    """Asks for the log as a replica would, and by default throws its bytes away unread."""
    dump_command, ends_at_the_end = 0x12, 1
    request = struct.pack("<BIHI", dump_command, 4, ends_at_the_end, 1) + log.name.encode()
    began, cpu_before = time.monotonic(), time.process_time()
    client = pymysql.connect(host="127.0.0.1", user="root", ssl_disabled=True, defer_connect=True)
    with socket.create_connection(("127.0.0.1", source.server.port), timeout=60) as link:
        client.connect(link.dup())
        client.query("SET @source_binlog_checksum = @@global.binlog_checksum")
        link.sendall(struct.pack("<I", len(request)) + request)
        buffer, received = memoryview(bytearray(1 << 20)), 0
        while count := link.recv_into(buffer):
            keep(buffer[:count])
            received += count
    if received < log.stat().st_size:
        raise AssertionError(f"the server sent only {received} bytes")
    return Cost(time.monotonic() - began, time.process_time() - cpu_before)


def pace_of_second_half(engine: Debezium, changes: int) -> Cost:
    """The first half of the changes warms its JVM up."""
    with engine, engine.output.open("rb") as output:
        seen, halfway, deadline = 0, None, time.monotonic() + measure.TIMEOUT
        while seen < changes:
            if engine.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Debezium wrote {seen} of {changes}:\n{engine.log[-2000:]}")
            time.sleep(0.02)
            seen += output.read().count(b"\n")
            if halfway is None and seen >= changes // 2:
                halfway = time.monotonic(), measure.process_cpu(engine.process.pid), seen
        began, cpu_before, warm = halfway or (0, 0, 0)
        whole = changes / max(changes - warm, 1)
        return Cost(
            (time.monotonic() - began) * whole,
            (measure.process_cpu(engine.process.pid) - cpu_before) * whole,
            measure.peak_memory(engine.process.pid),
        )
