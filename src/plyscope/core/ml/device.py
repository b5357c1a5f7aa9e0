"""Selection and description of the compute device."""

import platform

import torch

from plyscope.core.cpu import count_cores


def select_device() -> torch.device:
    """Return CUDA if it is available, else the CPU. An empty CUDA_VISIBLE_DEVICES forces the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def describe_hardware() -> dict[str, str]:
    """Return the device, processor, core count, thread count and torch version, for a run's record."""
    device = select_device()
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "cores": str(count_cores()),
        "threads": str(torch.get_num_threads()),
        "torch": torch.__version__,
    }


def supports_bfloat16(device: torch.device) -> bool:
    """Check for a CPU with native bfloat16 multiplication. Emulated bfloat16 is slower than float32.

    Parameters
    ----------
    device
        The compute device.

    Returns
    -------
    bool
        True if `device` is a CPU with AVX-512 BF16.
    """
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
