import torch

from plyscope.core.ml.training_loop import fit_network


def test_fit_network_stops_early_and_restores_the_best_epoch():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    optimizer = torch.optim.SGD(network.parameters(), 1.0)  # each step adds 1 to the weight
    history = fit_network(
        network,
        optimizer,
        lambda: [-network.weight.sum()],
        epochs=50,
        control_loss=lambda: abs(network.weight.item() - 3),
        patience=4,
    )
    assert (history.control_loss, history.best_epoch, network.weight.item()) == ([2, 1, 0, 1, 2, 3, 4], 2, 3)


def test_fit_network_stops_on_a_non_finite_loss():
    network = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(network.parameters(), 1.0)
    history = fit_network(network, optimizer, lambda: [network.weight.sum() / 0], epochs=9)
    assert history.diverged and len(history.train_loss) == 1
