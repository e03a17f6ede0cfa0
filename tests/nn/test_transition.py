import copy

import pytest
import torch

from truelabel import nn


def own_loop(loss, make_optimizer, steps=60):
    generator = torch.Generator().manual_seed(0)
    network = torch.nn.Linear(4, 3)
    x, y = torch.randn(64, 4, generator=generator), torch.randint(3, (64,), generator=generator)
    optimizer = make_optimizer(network)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(network(x), y).backward()
        optimizer.step()


@pytest.mark.parametrize(
    ("n_classes", "diagonal"), [(2, 0.893493), (10, 0.482433), (100, 0.478994), (30, 0.5)]
)
def test_the_initial_diagonal(n_classes, diagonal):
    assert nn.Transition(n_classes)().diagonal().tolist() == pytest.approx([diagonal] * n_classes, abs=1e-6)


def test_param_groups_train_the_matrix_and_spare_it_the_decay():
    loss = nn.RobVolMinNetLoss(3)
    own_loop(loss, lambda network: torch.optim.AdamW(loss.param_groups(network), weight_decay=0.1))
    assert not torch.allclose(loss.transition(), nn.Transition(3)(), atol=1e-3)


@pytest.mark.parametrize("duplicate", [lambda loss: loss, copy.deepcopy])
def test_a_matrix_left_out_of_the_optimizer_is_reported(duplicate):
    with pytest.raises(ValueError, match="no optimizer is training it"):
        own_loop(
            duplicate(nn.RobVolMinNetLoss(3)), lambda network: torch.optim.SGD(network.parameters(), 0.1)
        )


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.AdamW])
def test_weight_decay_on_the_matrix_is_reported(optimizer):
    loss = nn.VolMinNetLoss(3)
    with pytest.raises(ValueError, match="weight decay"):
        own_loop(
            loss, lambda net: optimizer([*net.parameters(), *loss.parameters()], 0.01, weight_decay=1e-4)
        )


def test_a_huge_volume_weight_leaves_the_matrix_finite_and_invertible():
    loss = nn.VolMinNetLoss(3, volume=1.0)
    own_loop(loss, lambda network: torch.optim.SGD(loss.param_groups(network), 0.01, momentum=0.9), steps=600)
    assert torch.linalg.svdvals(loss.transition()).min() > 1e-4


def test_a_singular_matrix_is_left_out_of_the_step():
    loss = nn.VolMinNetLoss(2, initial=50.0)
    value = loss(torch.zeros(2, 2), torch.tensor([0, 1]))
    value.backward()
    assert value.item() == pytest.approx(0.693147)
    assert loss.layer.weight.grad.isfinite().all()


def test_the_log_determinant_and_its_gradient_match_pytorchs():
    logits = torch.randn(6, 6, generator=torch.Generator().manual_seed(0)).double().requires_grad_()
    ours = nn.DMILoss(offset=0)(logits, torch.arange(6))
    theirs = -torch.linalg.slogdet(logits.softmax(1) / 6).logabsdet
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(theirs, logits))
