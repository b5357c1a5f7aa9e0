"""The parts of MONAI that the benchmarks use, imported with a workaround for torch 2.16."""

import torch

# MONAI 1.6 applies this decorator at import, and torch 2.16 no longer has it. It only declares a
# TorchScript type for a network that the benchmarks do not use.
if not hasattr(torch.jit, "interface"):
    torch.jit.interface = lambda cls: cls

from monai.inferers import sliding_window_inference
from monai.networks.nets import DynUNet

__all__ = ["DynUNet", "sliding_window_inference"]
