"""A package that only arrives with another has no lower bound, and may be too old or go away."""

import ast
import re
import sys
import tomllib
from importlib import metadata

import pytest

from tests.support.harness import PROJECT

OWN_PACKAGES = {"backtrail", "backtrail_service"}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module


def modules_of(distribution):
    """Return its modules and the packages that hold them. Several distributions share `google`, so go by files."""
    modules = set()
    for file in metadata.files(distribution):
        modules.add(".".join(file.parent.parts))
        modules.add(".".join([*file.parent.parts, file.name.partition(".")[0]]))
    return modules


@pytest.mark.slow
def test_every_package_that_the_product_imports_is_a_declared_dependency():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    requirements = list(project["dependencies"])
    for extra in project["optional-dependencies"].values():
        requirements += extra
    declared = set()
    for requirement in requirements:
        declared |= modules_of(re.match(r"[\w.-]+", requirement)[0])

    files = [*PROJECT.glob("client/**/*.py"), *PROJECT.glob("service/**/*.py")]
    imported = {module for path in files for module in imported_modules(path)}
    always_there = OWN_PACKAGES | sys.stdlib_module_names
    third_party = {module for module in imported if module.partition(".")[0] not in always_there}
    assert "grpc" in third_party
    assert third_party - declared == set()
