import argparse
import subprocess
import sys

import pytest

from plyscope.cli.main import build_parser
from plyscope.ct.io.registry import READERS


def iterate_parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from iterate_parsers(subparser)


@pytest.mark.integration
def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "plyscope", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert "pydantic" in packages and "usage: " in process.stdout
    assert not packages & {"torch", "mlflow", "numpy", "dvc", "bentoml"}


def test_help_lists_each_exit_status():
    help_text = " ".join(build_parser().format_help().split())
    for description in ("0 success", "1 with --check", "2 invalid input", "3 internal error"):
        assert description in help_text


def test_each_command_formats_its_help():
    parsers = list(iterate_parsers(build_parser()))
    assert {"plyscope ct segment", "plyscope tape predict"} <= {parser.prog for parser in parsers}
    for parser in parsers:
        assert parser.description and parser.format_help()


def test_usage_error_exits_with_2(cli):
    with pytest.raises(SystemExit) as raised:
        cli("ct", "segment")
    assert raised.value.code == 2


@pytest.mark.parametrize("command", ["segment", "suggest"])
def test_scan_help_lists_each_registered_format(command):
    (parser,) = (
        parser for parser in iterate_parsers(build_parser()) if parser.prog.endswith(f"ct {command}")
    )
    for reader in READERS.values():
        assert reader.suffixes[0] in parser.format_help()


@pytest.mark.slow
@pytest.mark.integration
def test_training_process_prints_no_leak_report_at_exit(tiny_ct_dataset, tmp_path):
    command = [sys.executable, "-m", "plyscope", "ct", "train", tiny_ct_dataset, "-o", tmp_path, "--steps=60"]
    process = subprocess.run([*command, "--crop=32"], capture_output=True, text=True, check=True)
    assert "leaked" not in process.stderr
