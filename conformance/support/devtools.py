"""A Chromium process and its DevTools pipe: NUL-terminated JSON, in on descriptor 3 and out on 4."""

import contextlib
import fcntl
import json
import os
import select
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .programs import PATIENCE, wait_until


class DevToolsError(Exception):
    """Chromium refused a command, or a script threw."""


class DevTools:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], log: Path) -> None:
        child_in, self._out = os.pipe()
        self._in, child_out = os.pipe()
        # The child's ends move above 9, so that placing them on 3 and 4 cannot clash.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (child_in, child_out)]
        actions: list[tuple[Any, ...]] = [
            (os.POSIX_SPAWN_DUP2, ends[0], 3),
            (os.POSIX_SPAWN_DUP2, ends[1], 4),
            (os.POSIX_SPAWN_OPEN, 2, str(log), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
            (os.POSIX_SPAWN_DUP2, 2, 1),
        ]
        command = [*argv, "--remote-debugging-pipe"]
        self._pid = os.posix_spawn(command[0], command, env, setsid=True, file_actions=actions)
        for end in (child_in, child_out, *ends):
            os.close(end)
        self._log, self._buffer, self._serial = log, b"", 0

    def call(self, method: str, session: str | None = None, **params: object) -> Any:
        self._serial += 1
        message = {"id": self._serial, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        os.write(self._out, json.dumps(message).encode() + b"\0")
        while (reply := self._receive(method)).get("id") != self._serial:
            pass
        if "error" in reply:
            raise DevToolsError(f"{method}: {reply['error']}")
        return reply["result"]

    def close(self) -> None:
        try:
            # Only a clean exit writes preferences and cookies.
            with contextlib.suppress(OSError, EOFError):
                self.call("Browser.close")
            # Left unreaped, so that its id cannot pass to another process before the kill below.
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            wait_until(lambda: os.waitid(os.P_PID, self._pid, flags), "Chromium exits")
        finally:
            os.killpg(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            os.close(self._in)
            os.close(self._out)

    def _receive(self, method: str) -> Any:
        while b"\0" not in self._buffer:
            if not select.select([self._in], [], [], PATIENCE)[0]:
                raise TimeoutError(f"no answer to {method}; see {self._log}")
            if not (chunk := os.read(self._in, 1 << 16)):
                raise EOFError(f"Chromium exited:\n{self._log.read_text(errors='replace')[-2000:]}")
            self._buffer += chunk
        raw, self._buffer = self._buffer.split(b"\0", 1)
        return json.loads(raw)
