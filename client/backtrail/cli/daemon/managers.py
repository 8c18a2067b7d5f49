"""The files that tell systemd, launchd and Windows to run the daemon."""

import os
import plistlib
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from backtrail.errors import BacktrailError

_UNIT = """\
[Unit]
Description=backtrail, the history of every coding agent

[Service]
ExecStart={command}
{variables}
Restart=on-failure
RestartSec=5
KillMode=mixed

[Install]
WantedBy=default.target
"""


class Systemd:
    name = "systemd"
    action = ("serve",)
    enable_label = "To start it now and at each login"

    def __init__(self) -> None:
        chosen = os.environ.get("XDG_CONFIG_HOME", "")
        config = Path(chosen) if os.path.isabs(chosen) else Path.home() / ".config"
        folder = config / "systemd" / "user"
        self.path = folder / "backtrail.service"
        # Once the unit is gone, `systemctl disable` no longer finds the link that enabled it.
        self.leftovers = [folder / "default.target.wants" / self.path.name]
        self.enable = "systemctl --user enable backtrail && systemctl --user restart backtrail"
        self.disable = "systemctl --user stop backtrail; systemctl --user daemon-reload"

    def content(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        if re.search(r"""["'\\$]""", command[0]):  # systemd takes these in an argument, but not in a program's path
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        return _UNIT.format(
            command=" ".join(_quoted(word).replace("$", "$$") for word in command),
            variables="\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        ).encode()


class Launchd:
    name = "launchd"
    action = ("serve",)
    enable_label = Systemd.enable_label

    def __init__(self) -> None:
        self._label = "backtrail.daemon"
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"
        self.leftovers: list[Path] = []
        self.enable = f"launchctl bootstrap gui/$(id -u) {shlex.quote(str(self.path))}"
        self.disable = f"launchctl bootout gui/$(id -u)/{self._label}"

    def content(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._label,
                "ProgramArguments": list(command),
                "EnvironmentVariables": dict(variables),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},  # so that `backtrail daemon stop` holds
            }
        )


class Startup:
    """The folder whose files Windows runs at login."""

    name = "startup"
    action = ("daemon", "start")  # `serve` would keep the file's window open
    enable_label = "It runs at each login. To start it now"

    def __init__(self) -> None:
        roaming = Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
        self.path = roaming / "Microsoft" / "Windows" / "Start Menu" / "Programs" / "Startup" / "backtrail.cmd"
        self.leftovers: list[Path] = []
        self.enable = f'cmd /c call "{self.path}"'
        self.disable = "backtrail daemon stop"

    def content(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        lines = [
            "@echo off",
            "chcp 65001 >nul",  # the rest of the file is UTF-8
            "setlocal DisableDelayedExpansion",
            *(f"set {_quoted_for_cmd(f'{name}={value}', name)}" for name, value in variables.items()),
            " ".join(_quoted_for_cmd(word, ascii(word)) for word in command),
        ]
        return "".join(f"{line}\r\n" for line in lines).encode()


def chosen_manager(arguments: Namespace) -> Systemd | Launchd | Startup:
    name = arguments.manager or {"linux": "systemd", "darwin": "launchd", "win32": "startup"}.get(sys.platform)
    if name is None:
        raise BacktrailError(
            f"no service manager is known for {sys.platform}; give --systemd or --launchd", "INVALID_ARGUMENT"
        )
    if name == "startup":
        return Startup()
    return Systemd() if name == "systemd" else Launchd()


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _quoted_for_cmd(word: str, label: str) -> str:
    if '"' in word:
        raise BacktrailError(f"{label} has a double quote, so a batch file cannot hold it", "INVALID_ARGUMENT")
    return '"' + word.replace("%", "%%") + '"'
