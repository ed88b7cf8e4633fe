"""What the key ledger costs a message sink, in time and disk."""

import shutil

from bench import measure
from bench.report import MIB, Effort, Figures
from harness import GTIDS, Pipeline, Server, scratch_directory

CHILDREN = 1_000_000


def run(effort: Effort) -> None:
    children = effort.scaled(CHILDREN)
    figures = Figures(f"One parent with {children:,} children of 100 bytes, into JSON lines")
    disk = 0
    with Server(*GTIDS) as server:
        for _ in range(effort.rounds):
            source = server.create_database()
            source.execute(
                "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);"
                "CREATE TABLE child (id INT PRIMARY KEY, parent INT, body VARCHAR(100),"
                " FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);"
                f"SET cte_max_recursion_depth = {children}; INSERT INTO child WITH RECURSIVE n (i)"
                f" AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {children})"
                " SELECT i, 1, REPEAT('x', 92) FROM n"
            )
            folder = scratch_directory()
            sending = Pipeline(source, f"jsonl:{folder}/send")
            ignoring = Pipeline(source, f"jsonl:{folder}/ignore?cascades=ignore")
            figures.add("The first copy, with cascades=ignore", measure.catch_up(ignoring))
            figures.add("The first copy, which fills the ledger", measure.catch_up(sending))
            disk = sum(file.stat().st_size for file in sending.state_directory.glob("ledger*"))
            source.execute("DELETE FROM parent")
            figures.add("The parent's delete", measure.catch_up(sending))
            deletes = sum(
                file.read_bytes().count(b'"op":"delete"') for file in folder.glob("send/*.jsonl")
            )
            if deletes != children + 1:
                raise AssertionError(f"{deletes} deletes were sent for {children} children")
            for used in folder, sending.state_directory:
                shutil.rmtree(used)
            server.drop_databases()
    figures.show(f"Each child got its delete. The ledger took {disk / MIB:.0f} MiB of disk.")
