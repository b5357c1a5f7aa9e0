"""The contract that every architecture must satisfy."""

import copy

import pytest
import torch
from safetensors.torch import load, save
from torch.nn import functional

from plyscope.core.errors import InputError
from plyscope.ct.networks import ARCHITECTURES, build_network, count_architecture_parameters
from plyscope.ct.networks.blocks import fold_batch_norm

parametrize_architectures = pytest.mark.parametrize("name", ARCHITECTURES)


def build_narrow_network(name, batch_norm=True, phase_count=3, seed=0):
    torch.manual_seed(seed)
    width = 1 / 2 if name == "unet-compact" else 1 / 16
    return build_network(name, phase_count, width, batch_norm).to(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("name", "batch_norm", "expected_count"),
    [
        ("unet", False, 31_030_723),
        ("unet", True, 31_058_115),
        ("fcn-16s", False, 134_282_588),
        ("fcn-16s", True, 134_332_252),
        ("fcn-8s", False, 134_276_594),
        ("fcn-8s", True, 134_326_258),
        ("fcdensenet", False, 9_216_099),
        ("fcdensenet", True, 9_422_243),
        ("segnet", True, 29_495_107),
        ("linknet", False, 11_521_443),
        ("deeplab-resnet18-os8", False, 16_590_387),
        ("deeplab-resnet18-os16", False, 16_590_387),
        ("deeplab-xception-os8", False, 40_948_811),
        ("deeplab-xception-os16", False, 40_948_811),
    ],
)
def test_parameter_count_matches_paper(name, batch_norm, expected_count):
    assert count_architecture_parameters(name, 3, 1.0, batch_norm) == expected_count


@parametrize_architectures
@pytest.mark.parametrize("batch_norm", [True, False])
def test_backward_pass_accepts_single_image_of_any_size(name, batch_norm):
    network = build_narrow_network(name, batch_norm, phase_count=4)
    for size in [(1, 1), (37, 51)]:
        logits = network(torch.randn(1, 1, *size))
        assert logits.shape == (1, 4, *size)
        logits.square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@parametrize_architectures
def test_network_fits_patch_and_keeps_logits_after_saving_and_folding(name):
    network = build_narrow_network(name)
    labels = torch.zeros(1, 32, 32, dtype=torch.long)
    labels[:, 3:14, 4:28], labels[:, 18:30, 9:] = 1, 2
    image = torch.tensor([1.0, -1.0, 0.0])[labels][None] + 0.1 * torch.randn(1, 1, 32, 32)
    optimizer = torch.optim.Adam(network.parameters(), 2e-2, fused=True)
    for _ in range(150):
        logits = network(image)
        if (logits.argmax(1) == labels).float().mean() > 0.9:
            break
        optimizer.zero_grad()
        functional.cross_entropy(logits, labels).backward()
        optimizer.step()
    else:
        pytest.fail("pixel accuracy did not exceed 0.9 in 150 steps")

    loaded = build_narrow_network(name, seed=1).eval()
    loaded.load_state_dict(
        load(save({key: value.contiguous() for key, value in network.state_dict().items()}))
    )
    folded = copy.deepcopy(loaded)
    fold_batch_norm(folded)
    with torch.no_grad():
        expected = network.eval()(image)
        assert torch.equal(loaded(image), expected)
        torch.testing.assert_close(folded(image), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["unet", "unet-compact"])
def test_logits_depend_only_on_pixels_within_receptive_field_radius(name):
    network = build_narrow_network(name).eval()
    margin = network.receptive_field_radius + network.size_divisor
    image = torch.randn(1, 1, 16, 2 * margin + 16)
    corrupted_image = image.clone()
    corrupted_image[..., : network.size_divisor] = corrupted_image[..., -network.size_divisor :] = torch.nan
    with torch.no_grad():
        assert network(corrupted_image)[..., margin : margin + 16].isfinite().all()


@pytest.mark.parametrize("encoder", ["resnet18", "xception"])
@pytest.mark.parametrize("stride", [8, 16])
def test_deeplab_encoder_downsamples_by_output_stride(encoder, stride):
    network = build_narrow_network(f"deeplab-{encoder}-os{stride}")
    assert network.encoder(torch.randn(1, 1, 64, 64))[-1].shape[-1] == 64 // stride


def test_unknown_architecture_error_lists_valid_names():
    with pytest.raises(InputError, match=r"'vnet'.*linknet"):
        build_network("vnet", 3)
