"""Arguments that several commands share, and that no config model defines."""

from argparse import ArgumentParser
from pathlib import Path


def add_model_argument(parser: ArgumentParser, kind: str, *, required: bool = True) -> None:
    """Add ``-m/--model``.

    Parameters
    ----------
    parser
        The command's parser.
    kind
        The model kind: ``"ct"`` or ``"tape"``.
    required
        If false, the value defaults to None.
    """
    help_text = f"a model directory that `{kind} train` wrote"
    parser.add_argument("-m", "--model", type=Path, required=required, help=help_text)


def add_output_argument(
    parser: ArgumentParser, content: str, *, metavar: str = "OUT", required: bool = True
) -> None:
    """Add ``-o/--out``, for a directory that must be absent or empty.

    Parameters
    ----------
    parser
        The command's parser.
    content
        What the command writes there, for the help.
    metavar
        The value's name in the help.
    required
        If false, the value defaults to None.
    """
    help_text = f"a new or empty directory for {content}"
    parser.add_argument("-o", "--out", type=Path, required=required, metavar=metavar, help=help_text)


def add_check_argument(parser: ArgumentParser) -> None:
    """Add ``--check``, which makes the verdict determine the exit status.

    Parameters
    ----------
    parser
        The command's parser.
    """
    parser.add_argument("--check", action="store_true", help="exit with 1 unless the verdict is pass")
