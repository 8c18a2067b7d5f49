"""Runs pytest in a Windows Python under Wine: `python -m tests.support.wine tests/windows`.

What it needs is installed on first use: Wine from Debian, which takes root, and the rest into `.tools/windows`.
"""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
FOLDER = PROJECT / ".tools" / "windows"
PYTHON_VERSION = "3.11"
BASE_PYTHON = FOLDER / "python"
ENVIRONMENT = FOLDER / "venv"
PYTHON = ENVIRONMENT / "Scripts" / "python.exe"
PACKAGES = ENVIRONMENT / "Lib" / "site-packages"
PREFIX = FOLDER / "prefix"
DEBIAN_PACKAGES = {"wine": ("wine", "wine64"), "x86_64-w64-mingw32-ld": ("binutils-mingw-w64-x86-64",)}
"""By a program that they bring."""

MAKE_LAUNCHER = """
import sysconfig
from distlib.scripts import ScriptMaker
maker = ScriptMaker(None, sysconfig.get_path("scripts"))
maker.clobber = True
maker.variants = {""}
maker.make("backtrail = backtrail.cli.main:run")
"""


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def _variables() -> dict[str, str]:
    return {
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "HOME": str(FOLDER / "home"),
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        # No offers to download Mono and Gecko; and conda's C runtime, since numpy crashes on Wine's.
        "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
        "PYTHONPYCACHEPREFIX": windows_path(FOLDER / "bytecode"),  # apart from Linux's, since it holds paths
        "WINEPATH": windows_path(BASE_PYTHON / "Library" / "bin"),
    }


def wine(*command: str | Path) -> int:
    """Run a Windows program, which gets none of this user's variables, and another home. Return its exit code."""
    # Python under Wine cannot start on a file or /dev/null, so it gets pipes.
    process = subprocess.Popen(
        ["wine", *command], env=_variables(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    process.stdin.close()
    relay = threading.Thread(target=_relay, args=(process.stdout.fileno(),), daemon=True)
    relay.start()
    status = process.wait()
    relay.join(timeout=1)  # Wine's own services keep the pipe open
    return status


def _relay(pipe: int) -> None:
    while output := os.read(pipe, 1 << 16):
        os.write(1, output)


def _must_work(*command: str | Path) -> None:
    if status := wine(*command):
        sys.exit(f"wine {command[0]} ended with status {status}")


def install_wine() -> None:
    missing = [name for program, names in DEBIAN_PACKAGES.items() if not shutil.which(program) for name in names]
    if missing and os.geteuid() != 0:
        sys.exit(f"Install these first: sudo apt-get install {' '.join(missing)}")
    if missing:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-qq", "-y", "--no-install-recommends", *missing], check=True)


def install_python() -> None:
    if PYTHON.exists():
        return
    if not shutil.which("micromamba"):
        sys.exit("Python for Windows is installed with micromamba, which is not on the PATH.")
    (FOLDER / "home").mkdir(parents=True, exist_ok=True)
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", BASE_PYTHON, "--platform", "win-64"]
    create += ["--override-channels", "--channel", "conda-forge", f"python={PYTHON_VERSION}"]
    subprocess.run(create, check=True, env=os.environ | {"CONDA_OVERRIDE_WIN": "10"})
    shutil.rmtree(BASE_PYTHON / "lib")  # laid out for Linux, and Wine would take it for Lib
    _add_missing_library()
    _must_work("wineboot", "--init")
    _must_work("winecfg", "-v", "win10")
    _must_work(BASE_PYTHON / "python.exe", "-m", "venv", "--without-pip", windows_path(ENVIRONMENT))


def _add_missing_library() -> None:
    """Wine 8 lacks bcryptprimitives.dll, from which Rust takes random bytes. Forward that call to its older name."""
    (FOLDER / "exports.def").write_text(
        "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng=advapi32.SystemFunction036\n"
    )
    subprocess.run(["x86_64-w64-mingw32-as", "-o", "empty.o", os.devnull], check=True, cwd=FOLDER)
    link = ["x86_64-w64-mingw32-ld", "--shared", "-e", "0", "-o", BASE_PYTHON / "bcryptprimitives.dll"]
    subprocess.run([*link, "empty.o", "exports.def"], check=True, cwd=FOLDER)


def install_packages() -> None:
    """Install the locked packages, and this checkout so that edits to it take effect."""
    export = ["uv", "export", "--quiet", "--frozen", "--no-hashes", "--no-emit-project", "--extra", "tokenizer"]
    requirements = subprocess.run(export, check=True, cwd=PROJECT, stdout=subprocess.PIPE).stdout
    installed = ENVIRONMENT / "requirements.txt"
    if installed.exists() and installed.read_bytes() == requirements:
        return
    install = ["uv", "pip", "install", "--quiet", "--target", PACKAGES, "--only-binary", ":all:"]
    install += ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION]
    subprocess.run([*install, "--requirements", "-", "distlib"], check=True, input=requirements)
    (PACKAGES / "backtrail.pth").write_text(
        f"{windows_path(PROJECT / 'client')}\n{windows_path(PROJECT / 'service')}\n"
    )
    _must_work(PYTHON, "-c", MAKE_LAUNCHER)
    installed.write_bytes(requirements)


def main() -> None:
    install_wine()
    try:
        install_python()
        install_packages()
        status = wine(PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "--timeout", "600", *sys.argv[1:])
    finally:
        # This ends the programs of our prefix alone: Wine's services, and the daemons of a run that was cut short.
        subprocess.run(["wineserver", "--kill"], env=_variables(), check=False)
    sys.exit(status)


if __name__ == "__main__":
    main()
