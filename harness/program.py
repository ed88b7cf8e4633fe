"""Runs the program under test: build/tailrace, or the one that TAILRACE_PROGRAM names."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import pymysql

from harness import compare
from harness.database import Database, MysqlDatabase, SqliteDatabase
from harness.process import ROOT, scratch_directory, spawn, wait_for

PROGRAM = Path(os.environ.get("TAILRACE_PROGRAM", ROOT / "build/tailrace"))
PLANTED_PROGRAM = PROGRAM.with_name("tailrace_planted")  # The same, with the planted bugs.
KILLED = -signal.SIGKILL  # The exit status after `kill`, or after a fault point's.
STOPPED = 3  # On something that a restart cannot cure.
GAVE_UP = 4  # After retrying something that may pass.

type Argument = str | int | Path
type Environment = Mapping[str, str] | None

# Every process started, so that a failed test can show their logs, and none is left running.
started: list["Process"] = []


class Process:
    """The program, started in the background. `faults` is the value of TAILRACE_FAULTS."""

    def __init__(
        self,
        *arguments: Argument,
        faults: str = "",
        env: Environment = None,
        cwd: Path | None = None,
        program: Path = PROGRAM,
    ) -> None:
        self.arguments = [str(argument) for argument in arguments]
        self.faults = faults
        self.directory = scratch_directory()
        environment = {
            **os.environ,
            "XDG_STATE_HOME": str(self.directory),
            **({"TAILRACE_FAULTS": faults} if faults else {}),
            **(env or {}),
        }
        with open(self.directory / "out", "wb") as out, open(self.directory / "log", "wb") as log:
            self.popen = spawn(
                [program, *self.arguments], stdout=out, stderr=log, env=environment, cwd=cwd
            )
        started.append(self)

    def __str__(self) -> str:
        faults = f"TAILRACE_FAULTS={self.faults} " if self.faults else ""
        return f"{faults}tailrace {shlex.join(self.arguments)}"

    @property
    def output(self) -> str:
        """Standard output so far."""
        return (self.directory / "out").read_text(errors="replace")

    @property
    def messages(self) -> list[Any]:
        """Standard output so far, as a JSON document a line."""
        return [json.loads(line) for line in self.output.splitlines()]

    @property
    def log(self) -> str:
        """Standard error so far."""
        return (self.directory / "log").read_text(errors="replace")

    @property
    def status(self) -> int | None:
        """The exit status, minus the signal that ended it, or None while it runs."""
        return self.popen.poll()

    def wait(self, expect: int | None = 0, timeout: float = 300) -> "Process":
        """Waits for it to end with the status `expect`, or with any if that is None."""
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(
                f"{self} did not end in {timeout:g} s:\n{self.log[-2000:]}"
            ) from None
        if expect is not None and status != expect:
            raise AssertionError(f"{self} ended with {status}, not {expect}:\n{self.log[-2000:]}")
        return self

    def wait_for[T](self, probe: Callable[[], T | None], what: str, timeout: float = 120) -> T:
        """Waits until `probe` returns something true, and fails at once if the process ends."""

        def probe_while_alive() -> T | None:
            status = self.status
            if not (result := probe()) and status is not None:
                raise AssertionError(
                    f"{self} ended with {status} before {what}:\n{self.log[-2000:]}"
                )
            return result

        return wait_for(probe_while_alive, what, timeout)

    def wait_for_log(self, text: str, timeout: float = 120) -> None:
        self.wait_for(lambda: text in self.log, f"{text!r} in its log", timeout)

    def wait_until_frozen(self, timeout: float = 120) -> None:
        """Waits for a `freeze` fault point. `signal(SIGCONT)` wakes it."""
        stat = Path(f"/proc/{self.popen.pid}/stat")
        self.wait_for(lambda: stat.exists() and ") T " in stat.read_text(), "a freeze", timeout)

    def peak_megabytes(self) -> float:
        """The most memory that it has held so far. It must still be running."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def stop(self) -> None:
        """Sends SIGTERM, and expects a clean end."""
        self.popen.terminate()
        self.wait(timeout=120)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait(timeout=60)


def tailrace(
    *arguments: Argument, expect: int | None = 0, timeout: float = 300, **settings: Any
) -> Process:
    """Runs any command to its end, and checks its exit status. `settings` are Process's."""
    return Process(*arguments, **settings).wait(expect, timeout)


class Pipeline:
    """A source, a sink and options, with a state folder of their own.

    Each end is a database or an address. `options` go to every command; each method takes more,
    and Process's `faults`, `env`, `cwd` and `program`.
    """

    def __init__(
        self, source: MysqlDatabase | str, sink: Database | str, *options: Argument
    ) -> None:
        self.source = source
        self.sink = sink
        self.options = list(options)
        self.state_directory = scratch_directory()
        self.process: Process | None = None  # The latest that `start` made.

    def arguments(self) -> list[Argument]:
        source = self.source if isinstance(self.source, str) else self.source.source_address
        sink = self.sink if isinstance(self.sink, str) else self.sink.sink_address
        return [source, sink, "--state-dir", self.state_directory, *self.options]

    def command(self, name: str, *options: Argument, **settings: Any) -> Process:
        """Runs `tailrace NAME` to its end, with the status `expect`, by default 0."""
        return tailrace(*name.split(), *self.arguments(), *options, **settings)

    def catch_up(self, *options: Argument, **settings: Any) -> Process:
        """Runs `run --until caught-up` to its end, with the status `expect`, by default 0."""
        return self.command("run", "--until", "caught-up", *options, **settings)

    def start(self, *options: Argument, **settings: Any) -> Process:
        """Starts `run` in the background."""
        self.process = Process("run", *self.arguments(), *options, **settings)
        return self.process

    def status(self) -> dict[str, Any]:
        """What `status --json` prints."""
        return dict(json.loads(self.command("status", "--json").output))

    def verify(self, *options: Argument, **settings: Any) -> dict[str, Any]:
        """What `verify --json` prints. It must end with the status `expect`, by default 0."""
        return dict(json.loads(self.command("verify", "--json", *options, **settings).output))

    def wait_until_streaming(self, timeout: float = 120) -> None:
        """Waits until the started process owns the pipeline and has no copy left."""

        def streaming() -> bool:
            status = self.status()
            return status["phase"] == "streaming" and bool(status.get("owner"))

        self._running().wait_for(streaming, "the streaming phase", timeout)

    def wait_until_equal(self, tables: Collection[str] | None = None, timeout: float = 120) -> None:
        """Waits until the started process has made the sink equal to the source as it is now."""
        source, sink = self._databases()
        expected = compare.contents(source, tables)

        def equal() -> bool:
            try:
                return not compare.differences(expected, sink, tables)
            except (pymysql.MySQLError, sqlite3.OperationalError):
                return False  # A table was being altered.

        try:
            self._running().wait_for(equal, "both sides were equal", timeout)
        except TimeoutError:
            compare.assert_equal(expected, sink, tables)

    def assert_equal(self, tables: Collection[str] | None = None) -> None:
        compare.assert_equal(*self._databases(), tables)

    def _running(self) -> Process:
        if self.process is None:
            raise RuntimeError("the pipeline has not been started")
        return self.process

    def _databases(self) -> tuple[MysqlDatabase, MysqlDatabase | SqliteDatabase]:
        if isinstance(self.source, str) or isinstance(self.sink, str):
            raise TypeError("only databases can be compared, not addresses")
        return self.source, self.sink
