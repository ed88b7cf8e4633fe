"""Random schemas, values, DML and DDL on PostgreSQL end equal in each sink that holds tables,
while the pipeline runs, is killed or stays down. The seed also chooses the sink.
"""

import os
import random
import re
import time

import pytest
from postgres_judge import assert_replicated
from test_generated import seeds

from generator.postgres import PUBLICATIONS, PostgresWorkload
from harness import KILLED, STOPPED, Pipeline
from harness.paimon import Lake

SINKS = ["postgres", "sqlite", "mysql", "paimon"]
ROUNDS = 3
STEPS_IN_A_ROUND = 50
# What a pipeline may stop at while the workload is in the middle of something. It must go on once
# that is over.
FORESEEN = re.compile(
    "has no replica identity|is unlogged|of the selected tables cannot be replicated"
    "|leaves out some changes|has no publication|it has no primary key, and Paimon"
)


class Saboteur:
    def __init__(self, pipeline, seed):
        self.pipeline = pipeline
        self.chance = random.Random(f"{seed}/saboteur")
        self.process = None

    def start(self):
        points = ["sink.before_commit", "sink.after_commit", "copy.after_write", None, None, None]
        point = self.chance.choice(points)
        self.process = self.pipeline.start(
            *["--batch-rows", self.chance.choice([1, 20, 5000])],
            *self.chance.choice([[], ["--copy-workers", 1], ["--max-read-rate", 100]]),
            faults=f"{point}=kill@{self.chance.randint(1, 20)}" if point else "",
        )

    def kill(self):
        process, self.process = self.process, None
        if process is None:
            return
        process.kill()
        if process.status != KILLED:
            assert process.status in (2, STOPPED), process.log
            assert FORESEEN.search(process.log[process.log.rindex("tailrace: ") :]), process.log

    def meddle(self):
        if self.chance.random() < 0.05:
            self.kill()
            if self.chance.random() < 0.7:
                self.start()
        # Some statements fall between two looks at the catalog, and some around one.
        if self.process:
            time.sleep(self.chance.choices([0, 0.02, 0.5], [70, 26, 4])[0])


def run_rounds(request, seed):
    kind = SINKS[seed % len(SINKS)]
    chance = random.Random(f"{seed}/settings")
    publication = chance.choice(["own", "own", "own", *PUBLICATIONS])
    settings = chance.choice(["", "?replica-identity=full"])
    sink = Lake() if kind == "paimon" else request.getfixturevalue(f"{kind}_sink")
    path = request.getfixturevalue("tmp_path") / "statements.sql"
    print(f"Seed {seed}: to {kind}, by the publication '{publication}'. Its SQL is in {path}.")
    with request.getfixturevalue("postgres_server").database() as source, path.open("w") as journal:
        address = source.address + (settings if publication == "own" else "?publication=given")
        if kind == "paimon":
            pipeline = Pipeline(address, sink.address(), "--exclude", "public.bare*")
            pipeline.options += ["--exclude", "public.p*"]  # Detached partitions may have no key.
        else:
            pipeline = Pipeline(address, sink)
        saboteur = Saboteur(pipeline, seed)
        workload = PostgresWorkload(source, seed, journal, publication, kind in SINKS[:2])
        workload.create()
        for number in range(ROUNDS):
            journal.write(f"-- Round {number}\n")
            if number == 0 or chance.random() < 0.6:
                saboteur.start()
            for _ in range(STEPS_IN_A_ROUND):
                workload.step()
                saboteur.meddle()
            workload.finish()
            saboteur.kill()
            pipeline.catch_up("--retry-for", "30s", timeout=200)
            assert_replicated(source, sink, lambda name: kind != "paimon" or name[0] == "t")
        workload.connection.close()
    assert workload.succeeded.total() > 3 * workload.refused.total()


@pytest.mark.parametrize("seed", seeds([0, 1, 2, 3]))
def test_a_short_run_ends_equal(request, seed):
    run_rounds(request, seed)


def fresh_seeds():
    """TAILRACE_SEEDS=FIRST-LAST names them. Else they are new, and the same for every worker."""
    if span := os.environ.get("TAILRACE_SEEDS"):
        first, last = map(int, span.split("-"))
        return range(first, last + 1)
    return seeds(random.Random(os.environ.get("PYTEST_XDIST_TESTRUNUID")).sample(range(10**6), 200))


@pytest.mark.soak
@pytest.mark.parametrize("seed", fresh_seeds())
def test_many_runs_end_equal(request, seed):
    run_rounds(request, seed)
