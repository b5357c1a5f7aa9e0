from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.core.schema import Config
from plyscope.tape import config


def test_package_exports_every_config_and_input_error():
    config_classes = {
        name: value
        for name, value in vars(config).items()
        if isinstance(value, type) and issubclass(value, Config) and value is not Config
    }
    assert {name: getattr(tape, name) for name in config_classes} == config_classes
    assert tape.InputError is InputError
    assert {"InputError", "load_result", *config_classes} <= set(tape.__all__) == set(dir(tape))
