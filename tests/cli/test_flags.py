from argparse import ArgumentParser

import pytest
from pydantic import Field

from plyscope.cli.flags import add_config_flags, build_config
from plyscope.core.errors import InputError
from plyscope.core.schema import Config


class ExampleConfig(Config):
    step_count: int = Field(5, gt=0, description="at most 100% of the schedule")
    augment: bool = True
    exact: bool = False
    sizes: list[int] = Field(default_factory=list)


@pytest.fixture
def parser():
    parser = ArgumentParser()
    add_config_flags(parser, ExampleConfig)
    return parser


def test_omitted_flags_keep_model_defaults(parser):
    assert build_config(parser.parse_args([]), ExampleConfig) == ExampleConfig()


def test_flags_set_fields(parser):
    args = parser.parse_args(["--step-count", "7", "--no-augment", "--exact", "--sizes", "1", "--sizes", "2"])
    expected = ExampleConfig(step_count=7, augment=False, exact=True, sizes=[1, 2])
    assert build_config(args, ExampleConfig) == expected


def test_invalid_value_raises_input_error_that_names_field(parser):
    with pytest.raises(InputError, match="step_count"):
        build_config(parser.parse_args(["--step-count", "0"]), ExampleConfig)


def test_help_has_description_and_default(parser):
    assert "at most 100% of the schedule (default: 5)" in " ".join(parser.format_help().split())
