"""The Makefile finds its Python, and the package can be introspected on it."""

import importlib
import inspect
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tfspatial

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.fixture
def make(tmp_path):
    """Make only the environment, where `python3` is another version and nothing else is found."""
    for name in ("Makefile", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tools := tmp_path / "bin").mkdir()
    for name, program in {"make": "make", "cat": "cat", "python3": "false"}.items():
        (tools / name).symlink_to(shutil.which(program))
    environment = {"PATH": str(tools), "HOME": str(tmp_path)}
    return lambda: subprocess.run(
        ["make", ".venv/pyvenv.cfg"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def test_a_missing_python_is_named_in_one_line(make, tmp_path):
    result = make()
    (line,) = result.stderr.splitlines()
    assert result.returncode and f"needs Python {VERSION}" in line and "uv python install" in line
    assert not (tmp_path / ".venv").exists()


def test_a_stale_environment_is_replaced_and_a_good_one_kept(make, tmp_path):
    (tmp_path / "bin" / f"python{VERSION}").symlink_to(Path(sys.executable).resolve())
    (tools := tmp_path / ".venv" / "bin").mkdir(parents=True)
    (tools / "python").symlink_to(shutil.which("false"))
    (tools.parent / "pyvenv.cfg").touch()
    assert make().returncode == 0
    assert f"python {VERSION}" in subprocess.check_output([tools / "pip", "--version"], text=True)
    (tools / "mine").touch()
    assert make().returncode == 0 and (tools / "mine").exists()


def test_every_function_has_a_signature():
    """An unquoted annotation fails here if its name is imported only for type checkers."""
    names = [m.name for m in pkgutil.walk_packages(tfspatial.__path__, "tfspatial.")]
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    functions = [
        value
        for module in modules
        for value in vars(module).values()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
        if inspect.isfunction(inspect.unwrap(value))
    ]
    assert tfspatial.diarize in functions
    assert all(inspect.signature(function) for function in functions)
