"""Tape roughness profiles: ISO parameters, simulated intimate contact, and models of class and contact."""

import lazy_loader

from plyscope.core.errors import InputError  # lazy_loader exports only from submodules

__getattr__, _, _lazy_names = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["InputError", *_lazy_names]


def __dir__() -> list[str]:
    return sorted(__all__)
