"""Inspection of X-ray CT scans: segmentation of voids and dry areas, porosity, and a verdict."""

import lazy_loader

from plyscope.core.errors import InputError

# The exports are listed in __init__.pyi and imported on first use, so that this package loads without torch.
__getattr__, _, _lazy_names = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["InputError", *_lazy_names]


def __dir__() -> list[str]:
    return sorted(__all__)
