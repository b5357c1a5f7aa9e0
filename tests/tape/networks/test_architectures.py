import pytest

from plyscope.tape.networks import ARCHITECTURES
from plyscope.tape.networks.base import NetworkShape

PAPER_SHAPE = NetworkShape(inputs=1000, classes=12, steps=352, rank=6, size="paper")


def test_encoder_decoder_has_the_parameter_count_of_the_paper():
    network = ARCHITECTURES["encoder-decoder"].build_network(PAPER_SHAPE)
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(6500, rel=0.06)


def test_rrae_has_the_layer_widths_of_the_paper():
    network = ARCHITECTURES["rrae"].build_network(PAPER_SHAPE)
    assert network.encoder[-1].weight.shape == (200, 32 * 250)
    assert [layer.out_features for layer in network.dic_head[::2]] == [200] * 5 + [352]
