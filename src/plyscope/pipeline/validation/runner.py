"""Evaluation of named rules on tables of file properties, with Great Expectations."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import DataContextConfig, InMemoryStoreBackendDefaults
from great_expectations.expectations.expectation import Expectation

from plyscope.core.errors import InputError
from plyscope.pipeline.validation.data_docs import write_offline_docs

_MAX_REPORTED_VIOLATIONS = 8


@dataclass(frozen=True)
class ValidationTable:
    """Properties of files, and the rules that they must satisfy.

    Parameters
    ----------
    name
        The table's name in the Data Docs.
    rows
        One mapping per file or directory, with its path under ``file``. An optional ``detail`` is
        appended to the message of each violation.
    rules
        Expectations on the columns, by the rule's description.
    """

    name: str
    rows: Sequence[Mapping[str, Any]]
    rules: Mapping[str, Expectation]


def validate_tables(tables: Sequence[ValidationTable], docs_directory: Path) -> None:
    """Evaluate the rules of all tables, and write the Data Docs, also if a rule is violated.

    Parameters
    ----------
    tables
        The tables, with distinct names.
    docs_directory
        The output directory, which is replaced.

    Raises
    ------
    InputError
        If a rule is violated. The message names the file and the rule of the first eight violations.
    """
    with tempfile.TemporaryDirectory() as site_directory:
        context = gx.get_context(project_config=_build_context_config(site_directory), mode="ephemeral")
        data_source = context.data_sources.add_pandas("plyscope")
        violations_by_table = {table.name: _find_violations(context, data_source, table) for table in tables}
        context.build_data_docs()
        index_path = write_offline_docs(Path(site_directory), docs_directory, violations_by_table)
    violations = list(chain.from_iterable(violations_by_table.values()))
    if violations:
        lines = violations[:_MAX_REPORTED_VIOLATIONS]
        if omitted_count := len(violations) - len(lines):
            lines.append(f"and {omitted_count} more")
        raise InputError("\n  ".join(["data validation failed:", *lines]), hint=f"See {index_path}")


def _build_context_config(site_directory: str) -> DataContextConfig:
    site_config = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": site_directory},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    return DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        data_docs_sites={"site": site_config},
        analytics_enabled=False,
        progress_bars={"globally": False},  # type: ignore[arg-type]
    )


def _find_violations(context: Any, data_source: Any, table: ValidationTable) -> list[str]:
    """Return one message per violated rule and row."""
    expectations = [
        expectation.copy(update={"description": rule}) for rule, expectation in table.rules.items()
    ]
    definition = gx.ValidationDefinition(
        name=table.name,
        data=data_source.add_dataframe_asset(table.name).add_batch_definition_whole_dataframe("files"),
        suite=context.suites.add(gx.ExpectationSuite(table.name, expectations)),
    )
    suite_result = context.validation_definitions.add(definition).run(
        batch_parameters={"dataframe": pd.DataFrame(table.rows)}, result_format="COMPLETE"
    )
    violations = []
    for result in suite_result.results:
        if not result.success:
            rule = result.expectation_config.description
            rows = [table.rows[index] for index in result.result.get("unexpected_index_list", [])]
            for row in rows or [{"file": table.name}]:
                detail = f" ({row['detail']})" if row.get("detail") else ""
                violations.append(f'{row["file"]} violates the rule "{rule}"{detail}')
    return violations
