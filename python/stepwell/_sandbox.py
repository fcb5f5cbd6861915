"""The process behind a test's site, which takes and gives a line of JSON at a time."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Refused(Exception):
    """Stepwell did not do what the test asked, and says why."""


class Sandbox:
    def __init__(self, project: Path) -> None:
        # A wheel puts the command among its environment's scripts, which may not be on the PATH.
        folders = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        program = shutil.which(os.environ.get("STEPWELL_BIN", "stepwell"), path=folders)
        if program is None:
            raise Refused("there is no `stepwell` on the PATH; or set STEPWELL_BIN to its path")
        project = project.absolute()
        options = [] if project.is_dir() else ["--config", str(project)]
        self._process = subprocess.Popen(
            [os.path.abspath(program), "sandbox", *options],
            cwd=project if project.is_dir() else project.parent,
            env={name: value for name, value in os.environ.items() if name != "STEPWELL_CONFIG"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C must not end it before it has stopped its Postgres.
            start_new_session=True,
        )
        try:
            self.description: dict[str, Any] = self._result(None)
        except BaseException:
            self.close()
            raise

    def ask(self, request: dict[str, Any], answer: Callable[[Any], str] | None = None) -> Any:
        """`answer` is called for each step that the test has taken on."""
        self._say(json.dumps(request))
        return self._result(answer)

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()

    def _say(self, line: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(line.encode() + b"\n")
        self._process.stdin.flush()

    def _result(self, answer: Callable[[Any], str] | None) -> Any:
        assert self._process.stdout
        while line := self._process.stdout.readline():
            said = json.loads(line)
            if "error" in said:
                raise Refused(said["error"])
            if "result" in said:
                return said["result"]
            assert answer
            self._say(answer(said["call"]))
        raise Refused("stepwell has ended; its standard error says why")
