"""Runs src/simulation: the real pipeline over an in-memory source, sink and clock."""

import json
import os
import random
import re
import subprocess

import pytest

from harness import PROGRAM, ROOT
from harness.program import PLANTED_PROGRAM

SIMULATE = ROOT / "build/unit/simulate"


def simulate(*arguments, faults=""):
    environment = {**os.environ, "TAILRACE_FAULTS": faults}
    command = [SIMULATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def search(first, seconds):
    run = simulate(os.environ.get("TAILRACE_SEED", first), seconds)
    assert run.returncode == 0, run.stdout
    census = json.loads(run.stdout)
    assert all(census.values()), f"something was never tried: {census}"


def test_a_minute_of_seeds_keeps_every_promise():
    search(first=1, seconds=60)


@pytest.mark.soak
@pytest.mark.timeout(1500)
def test_twenty_minutes_of_new_seeds_keep_every_promise():
    search(first=random.getrandbits(48), seconds=1200)


@pytest.mark.parametrize(
    "mistake",
    [
        "pipeline.commit_rows_apart",
        "simulation.skip_epoch_check",
        "copy.ignore_window",
        "parking.skip_repair",
        "shadow.swap_early",
    ],
)
def test_a_planted_mistake_is_caught_and_replays_from_its_seed(mistake):
    found = simulate(1, 400, faults=f"{mistake}=on")
    assert found.returncode == 1
    verdict = found.stdout.splitlines()[0]
    assert verdict.startswith("broken promise: ")
    seed = re.search(r"seed (\d+) failed", found.stdout)[1]

    replays = [simulate(seed, faults=f"{mistake}=on") for _ in range(2)]
    assert [replay.stdout for replay in replays] == [f"{verdict}\n"] * 2
    assert "simulation: process 1 starts" in replays[0].stderr
    assert replays[0].stderr == replays[1].stderr
    assert simulate(seed).returncode == 0


@pytest.mark.parametrize(
    ("bug", "program"),
    [
        ("pipeline.commit_rows_apart", SIMULATE),
        ("copy.ignore_window", SIMULATE),
        ("parking.skip_repair", SIMULATE),
        ("shadow.swap_early", SIMULATE),
        ("reader.skip_visibility_wait", PLANTED_PROGRAM),
        ("paimon.skip_lease_check", PLANTED_PROGRAM),
    ],
)
def test_a_planted_bug_is_not_in_the_released_program(bug, program):
    assert program.read_bytes().count(bug.encode()) > 0
    assert PROGRAM.read_bytes().count(bug.encode()) == 0
