"""Import rules for the code that import-linter does not cover: tests, migrations and third-party packages."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SOURCE_PACKAGES = ("cli", "hub", "media", "webapp", "workers")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def iter_imports(*directories):
    """Yield the path and the dotted name of each import. `from a import b` gives "a.b"."""
    for directory in directories:
        for path in (ROOT / directory).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    for alias in node.names:
                        yield path, prefix + alias.name


def find_undeclared_packages(directories, extras):
    requirements = PROJECT["dependencies"].copy()
    for extra in extras:
        requirements += PROJECT["optional-dependencies"][extra]
    declared = {canonicalize_name(Requirement(requirement).name) for requirement in requirements}
    distributions = packages_distributions()
    imported = {name.partition(".")[0] for _, name in iter_imports(*directories)}
    third_party = imported - {*SOURCE_PACKAGES, "tests", "benchmarks", *sys.stdlib_module_names}
    return {
        package
        for package in third_party
        if declared.isdisjoint(map(canonicalize_name, distributions.get(package, ())))
    }


def test_no_module_imports_a_test_module_or_a_conftest():
    pattern = re.compile(r"tests\b.*\.(conftest|test_\w+)\b")
    assert [(path, name) for path, name in iter_imports("tests", "benchmarks") if pattern.match(name)] == []


def test_migrations_import_no_application_code():
    imported = {name.partition(".")[0] for _, name in iter_imports("migrations/versions")}
    assert imported - sys.stdlib_module_names == {"alembic", "sqlalchemy"}


def test_source_imports_only_declared_packages():
    assert find_undeclared_packages([*SOURCE_PACKAGES, "migrations"], ["local"]) == set()


def test_tests_import_only_declared_packages():
    assert find_undeclared_packages(["tests"], ["local", "dev"]) == set()
