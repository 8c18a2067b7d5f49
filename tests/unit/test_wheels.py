"""`./run` needs no compiler: the lock has a wheel of every package, for each system and each Python that it picks."""

import runpy
import sys
import tomllib
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

from tests.support.harness import PROJECT

RUN = runpy.run_path(str(PROJECT / "run"))
GLIBC_2_28 = [*(f"manylinux_2_{minor}" for minor in range(5, 29)), "manylinux2014"]


class System(NamedTuple):
    platform: str
    name: str
    machine: str
    wheel_platforms: list[str]


SYSTEMS = {
    "macOS 13, Apple silicon": System("darwin", "Darwin", "arm64", list(tags.mac_platforms((13, 0), "arm64"))),
    "macOS 13, Intel": System("darwin", "Darwin", "x86_64", list(tags.mac_platforms((13, 0), "x86_64"))),
    "Windows": System("win32", "Windows", "AMD64", ["win_amd64"]),
    "Linux, x86-64": System("linux", "Linux", "x86_64", [f"{libc}_x86_64" for libc in GLIBC_2_28]),
    "Linux, Arm": System("linux", "Linux", "aarch64", [f"{libc}_aarch64" for libc in GLIBC_2_28]),
}


@cache
def locked():
    return tomllib.loads((PROJECT / "uv.lock").read_text(encoding="utf-8"))["package"]


def locked_package(name, version=None):
    (found,) = [each for each in locked() if each["name"] == name and version in (None, each.get("version"))]
    return found


def installed_on(system, minor):
    """Return the packages that `./run` installs: those of every extra, and the tools for development."""
    environment = {
        "sys_platform": system.platform,
        "os_name": "nt" if system.platform == "win32" else "posix",
        "platform_system": system.name,
        "platform_machine": system.machine,
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
    }
    project = locked_package("backtrail")
    pending = [*project["dependencies"], *project["dev-dependencies"]["dev"]]
    for extra in project["optional-dependencies"].values():
        pending += extra
    packages = {}
    while pending:
        needed = pending.pop()
        if "marker" in needed and not Marker(needed["marker"]).evaluate(environment):
            continue
        package = locked_package(needed["name"], needed.get("version"))
        if package["name"] not in packages:
            packages[package["name"]] = package
            pending += package.get("dependencies", [])
        for extra in needed.get("extra", []):
            pending += package["optional-dependencies"][extra]
    return packages.values()


def without_wheel(system, minor):
    usable = {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], system.wheel_platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", system.wheel_platforms),
    }

    def fits(wheel):
        *_, wheel_tags = parse_wheel_filename(wheel["url"].rpartition("/")[2])
        return not usable.isdisjoint(wheel_tags)

    return [each["name"] for each in installed_on(system, minor) if not any(map(fits, each.get("wheels", [])))]


@pytest.mark.parametrize("system", SYSTEMS.values(), ids=SYSTEMS)
def test_every_python_that_run_picks_has_all_wheels(system):
    for minor in RUN["pythons_with_wheels"](system.platform):
        assert without_wheel(system, minor) == [], f"on Python 3.{minor}"


def test_the_next_python_lacks_a_wheel():
    """When this fails, let `./run` pick that Python. CI then runs the tests on it."""
    assert without_wheel(SYSTEMS["Linux, x86-64"], RUN["pythons_with_wheels"]("linux").stop)


def test_the_lock_names_only_pypi():
    files = [file for each in locked() for file in (*each.get("wheels", []), each.get("sdist")) if file]
    addresses = [file["url"] for file in files]
    addresses += [each["source"]["registry"] for each in locked() if each["name"] != "backtrail"]
    assert {urlsplit(address).netloc for address in addresses} == {"pypi.org", "files.pythonhosted.org"}


@pytest.mark.parametrize(
    ("platform", "minor", "build", "expected"),
    [
        ("linux", 14, "linux-x86_64", "this one"),
        ("linux", 15, "linux-x86_64", "cpython>=3.11,<3.15"),
        ("darwin", 9, "macosx-13.0-arm64", "cpython>=3.11,<3.14"),
        ("darwin", 14, "macosx-13.0-arm64", "cpython>=3.11,<3.14"),
        ("win32", 12, "win-amd64", "this one"),
        ("win32", 12, "win-arm64", "cpython-3.14-windows-x86_64-none"),
    ],
)
def test_run_asks_for_another_python_only_if_its_own_lacks_wheels(monkeypatch, platform, minor, build, expected):
    request = RUN["python_request"]
    version = SimpleNamespace(minor=minor)
    python = SimpleNamespace(
        platform=platform, version_info=version, implementation=sys.implementation, executable="this one"
    )
    monkeypatch.setitem(request.__globals__, "sys", python)
    monkeypatch.setattr("sysconfig.get_platform", lambda: build)
    assert request() == expected
