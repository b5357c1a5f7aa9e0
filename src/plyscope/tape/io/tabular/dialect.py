"""Detection of a text table's delimiter and decimal mark, from a bounded sample of its lines."""

import csv
import re
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from plyscope.core.errors import InputError
from plyscope.tape.io.tabular.cells import DecimalMark

# In order of precedence for equal scores. Beside another delimiter, a comma and a space is punctuation.
_DELIMITER_PATTERNS = {";": ";", "\t": "\t", "|": r"\|", ",": ",(?! )"}
_SAMPLE_LINE_COUNT = 200
_SAMPLE_LINE_CHARACTERS = 2_000
_WORD_PATTERN = re.compile(r"[^\W\d_]+")
_NUMBER_PATTERN = re.compile(r"\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?")
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")  # decimals or thousands


@dataclass(frozen=True)
class Dialect:
    """The syntax of a text table. A `delimiter` of None means any run of whitespace."""

    delimiter: str | None
    decimal_mark: DecimalMark


def detect_dialect(lines: list[str], source: str) -> Dialect:
    """Detect the delimiter and the decimal mark of a text table.

    Parameters
    ----------
    lines
        All lines of the file, without line endings.
    source
        The input file, for error messages.

    Returns
    -------
    Dialect
        The dialect. A table of one column has the delimiter ``";"``, which it does not contain.

    Raises
    ------
    InputError
        If a mark may be either a decimal mark or a thousands separator.

    Examples
    --------
    >>> detect_dialect(["x (mm);z (µm)", "0,0;1,25", "0,5;1,5"], "trace.csv")
    Dialect(delimiter=';', decimal_mark=',')
    """
    sample = _sample_data_lines(lines)
    delimiter = _detect_delimiter(sample, lines)
    rows = [split_line(line, delimiter, source) for line in sample]
    return Dialect(delimiter, _detect_decimal_mark(rows, source))


def split_line(line: str, delimiter: str | None, source: str) -> list[str]:
    """Split one line into cells. A quoted cell cannot span lines, so an unbalanced quote affects only one.

    Parameters
    ----------
    line
        The line, without its line ending.
    delimiter
        The delimiter, or None for any run of whitespace.
    source
        The input file, for error messages.

    Returns
    -------
    list of str
        The unquoted cells.
    """
    if '"' not in line:
        return line.split(delimiter)
    try:
        reader = csv.reader(
            [line if delimiter else line.strip()], delimiter=delimiter or " ", skipinitialspace=True
        )
        return next(reader)
    except csv.Error as error:
        raise InputError(f"cannot be read as a text table ({error})", source, "Export it again") from error


def _sample_data_lines(lines: list[str]) -> list[str]:
    """Return the starts of evenly spaced lines that have digits and few words, which excludes headers."""
    line_starts = (
        line[:_SAMPLE_LINE_CHARACTERS]
        for line in lines[:: max(1, len(lines) // _SAMPLE_LINE_COUNT)]
        if not line.lstrip().startswith("#")
    )
    candidates = [line for line in line_starts if re.search(r"\d", line)]
    if not candidates:
        return []
    word_counts = [
        sum(word.lower() not in ("e", "nan") for word in _WORD_PATTERN.findall(line)) for line in candidates
    ]
    lower_quartile = sorted(word_counts)[len(word_counts) // 4]
    return [line for line, count in zip(candidates, word_counts, strict=True) if count <= lower_quartile]


def _matches_majority(pattern: str, lines: list[str]) -> bool:
    return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)


def _detect_delimiter(sample: list[str], lines: list[str]) -> str | None:
    # CleverCSV prefers the delimiter that gives the most columns, so it would split `1 234,5;2,5` at the
    # decimal commas. It therefore scores lines whose numbers are masked, and only if there is a choice.
    masked_sample = [_NUMBER_PATTERN.sub("0", line) for line in sample]
    candidates = [
        delimiter
        for delimiter, pattern in _DELIMITER_PATTERNS.items()
        if _matches_majority(pattern, masked_sample)
    ]
    if len(candidates) > 1:
        return _select_most_consistent(candidates, masked_sample)
    if candidates and candidates != [","]:
        return candidates[0]

    # CleverCSV has no dialect for runs of whitespace, and cannot tell a decimal comma from a delimiter.
    has_delimiting_comma = _matches_majority(r",\s|\s,|\..*,|,.*\.", sample)
    if _matches_majority(r"\d\"?\s+\"?[-+]?\d", sample) and not has_delimiting_comma:
        return None
    if _matches_majority(r"^\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*$", sample):
        return "," if _has_two_integer_columns(sample, lines) else ";"
    if _matches_majority(",", sample):
        return ","
    return None if _matches_majority(r"\S\s+\S", sample) else ";"


def _select_most_consistent(delimiters: list[str], lines: list[str]) -> str:
    """Return the delimiter with CleverCSV's highest consistency score on `lines`, whose numbers are 0."""
    # Imported here because it takes longer than reading a typical file. `Detector.detect` is not used,
    # since it changes a global field size limit and is therefore not thread-safe.
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(delimiter, quotechar="", escapechar="") for delimiter in delimiters]
    # Words become `~`, a value of no known type, so that only numeric cells add to a delimiter's score.
    # So does NUL, which CleverCSV's parser rejects. A quoted cell becomes a number.
    unquoted_lines = (re.sub(r'"[^"]*"', "0", line).replace(" ", "") for line in lines)
    text = "\n".join(re.sub(r"[^-+0;\t|,]+", "~", line) for line in unquoted_lines)
    scores = ConsistencyDetector().compute_consistency_scores(text, dialects)
    return max(zip(delimiters, dialects, strict=True), key=lambda pair: scores[pair[1]].Q or 0)[0]


def _has_two_integer_columns(sample: list[str], lines: list[str]) -> bool:
    """Distinguish integer positions and heights, as in ``3,25``, from one column with decimal commas."""
    first_values = [float(line.split(",")[0]) for line in sample if re.match(r"\s*[-+]?\d+,", line)]
    if all(value < next_value for value, next_value in pairwise(first_values)):
        return True
    header = next((line for line, next_line in pairwise(lines) if re.match(r"\s*[-+]?\d", next_line)), "")
    return "," in header and bool(_WORD_PATTERN.search(header))


def _detect_decimal_mark(rows: list[list[str]], source: str) -> DecimalMark:
    columns = [[cell.strip() for cell in column] for column in zip_longest(*rows, fillvalue="")]
    numbers_with_marks = [
        cell for column in columns for cell in column if re.fullmatch(r"[-+−]?[\d.,]*[.,][\d.,eE+-]+", cell)
    ]
    last_marks = [
        max(".,", key=cell.rfind)
        for cell in numbers_with_marks
        if not _AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)
    ]
    if last_marks:
        return "," if last_marks.count(",") > last_marks.count(".") else "."
    for column in columns:
        # A column with a fixed number of decimals has no three-digit integers; one with separators does.
        ambiguous_cells = [cell for cell in column if _AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)]
        if ambiguous_cells and any(re.fullmatch(r"[-+]?\d{3}", cell) for cell in column):
            cause = f"the mark in {ambiguous_cells[0]!r} may be a decimal mark or a thousands separator"
            raise InputError(cause, source, "Export the numbers without thousands separators")
    return "," if any("," in cell for cell in numbers_with_marks) else "."
