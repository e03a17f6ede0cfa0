import numpy as np
import pytest
import torch

from truelabel import nn
from truelabel.noise import binary_matrix

TENTHS = [[8, 1, 1], [6, 3, 1], [2, 7, 1], [1, 6, 3], [7, 2, 1], [1, 2, 7], [3, 3, 4], [2, 5.5, 2.5]]
P = torch.tensor(TENTHS, dtype=torch.float64) / 10
Y = torch.tensor([0, 0, 1, 1, 1, 2, 2, 0])
T = np.array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]])
X = np.array([[1, 2], [2, 0], [-1, 1], [0, -2], [3, 1], [-2, -1], [1, -1], [-1, 3]], dtype=float)
BINARY_Y, BINARY_T = torch.tensor([1, 1, 0, 0, 1, 0, 1, 0]), binary_matrix(0.3, 0.1)
BINARY_SCORES = torch.tensor(X @ [0.5, -0.25])


def at_t(loss):
    """Set a learned matrix to T."""
    with torch.no_grad():
        loss.layer.weight.copy_(torch.tensor(T / T.diagonal()[:, None]).logit(1e-6))
    return loss


WORKED = {
    "ce": (nn.CELoss, 0.761664),
    "gce": (nn.GCELoss, 0.538027),
    "reverse term": (lambda: nn.SCELoss(0, 1), 4.374912),
    "sce": (nn.SCELoss, 4.451078),
    "no matrix": (nn.METHODS["robvolminnet-no-matrix"].loss, 2.435462),
    "forward": (lambda: nn.ForwardLoss(T), 0.846217),
    "backward": (lambda: nn.BackwardLoss(T), 0.401293),
    "volminnet": (lambda: at_t(nn.VolMinNetLoss(3)), 0.846115),
    "robvolminnet": (lambda: at_t(nn.RobVolMinNetLoss(3)), 2.776255),
    "no volume": (lambda: at_t(nn.METHODS["robvolminnet-no-volume"].loss(3)), 2.776357),
    "dmi": (nn.DMILoss, -0.293416),
    "textbook dmi": (lambda: nn.DMILoss(offset=0), 5.945655),
    "total variation": (nn.FDivergenceLoss, -0.075817),
    "kl": (lambda: nn.FDivergenceLoss("kl"), 0.008218),
    "pearson": (lambda: nn.FDivergenceLoss("pearson"), -0.139092),
    "jensen-shannon": (lambda: nn.FDivergenceLoss("jensen-shannon"), -0.030320),
    "sr": (nn.SRLoss, 4.006374),
    "unscaled sr": (lambda: nn.SRLoss(unit_length=False), 3.782754),
}
EVERY = {name: make for name, (make, _) in WORKED.items()}
EVERY |= {"cwd": lambda: nn.CWDLoss(T, Y), "squared": nn.SquaredLoss, "truncated gce": nn.TruncatedGCELoss}


@pytest.mark.parametrize("name", WORKED)
def test_worked_values(name):
    make, value = WORKED[name]
    assert make()(P.log(), Y).item() == pytest.approx(value, abs=1e-6)


def test_worked_value_of_multi_class_cwd():
    assert nn.CWDLoss(T, Y)(P, Y).item() == pytest.approx(0.332399, abs=1e-6)


@pytest.mark.parametrize(
    ("margin", "noisy", "cwd", "exact"),
    [
        ("squared", 0.4453125, -0.5234375, -0.4921875),
        ("logistic", 0.455620, 0.213432, 0.221245),
        ("perceptron", 0.0625, -0.1796875, -0.171875),
        ("hinge", 1.203125, 0.9609375, 0.96875),
    ],
)
def test_worked_values_of_binary_cwd(margin, noisy, cwd, exact):
    def risk(matrix, **options):
        return nn.CWDLoss(matrix, BINARY_Y, margin=margin, **options)(BINARY_SCORES, BINARY_Y).item()

    found = [risk(np.eye(2)), risk(BINARY_T), risk(BINARY_T, exact=True)]
    assert found == pytest.approx([noisy, cwd, exact], abs=1e-6)


def test_cege_trains_on_its_worked_centroid():
    w = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    nn.CEGELoss(BINARY_T, BINARY_Y, X)(torch.tensor(X) @ w, BINARY_Y).backward()
    assert (-w.grad / 2).tolist() == pytest.approx([2.232918, 0.445954], abs=1e-6)


def test_backward_correction_of_one_output_is_the_unbiased_logistic_loss():
    assert nn.BackwardLoss(BINARY_T)(BINARY_SCORES, BINARY_Y).item() == pytest.approx(0.221245, abs=1e-6)


def test_the_squared_loss_is_cwd_without_noise():
    assert nn.SquaredLoss()(P, Y).item() == pytest.approx(nn.CWDLoss(np.eye(3), Y)(P, Y).item())
    assert nn.SquaredLoss()(BINARY_SCORES, BINARY_Y).item() == pytest.approx(0.4453125)


def test_sr_grows_its_strength_each_period():
    loss = nn.SRLoss(strength=4, growth=2, period=5)
    loss.start_epoch(11)
    assert loss(P.log(), Y).item() == pytest.approx(nn.SRLoss(strength=16)(P.log(), Y).item())


def test_truncated_gce_selects_from_epoch_40_and_every_tenth():
    assert [epoch for epoch in range(80) if nn.TruncatedGCELoss().revises(epoch, 80)] == [40, 50, 60, 70]


@pytest.mark.parametrize("name", EVERY)
def test_autocast_leaves_the_loss_in_float32(name):
    loss, logits = EVERY[name](), P.log().bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(logits, Y)
    assert value.dtype == torch.float32
    assert value == loss(logits.float(), Y)


@pytest.mark.parametrize("name", EVERY)
def test_extreme_logits_and_a_missing_class_leave_the_gradient_finite(name):
    logits = (1e4 * P.log()).float().requires_grad_()
    EVERY[name]()(logits, torch.zeros_like(Y)).backward()
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("name", EVERY)
def test_a_weight_of_two_repeats_a_row(name):
    weight, repeated = torch.tensor([2.0, 0, 1, 1, 1, 1, 1, 1]).double(), [0, 0, 2, 3, 4, 5, 6, 7]
    loss = EVERY[name]()
    assert loss(P.log(), Y, weight).item() == pytest.approx(loss(P.log()[repeated], Y[repeated]).item())


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY)
def test_every_loss_compiles_as_one_graph(name):
    torch.compiler.reset()
    loss, logits = EVERY[name](), P.log().float().requires_grad_()
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(each(logits, Y), logits) for each in (compiled, loss)))


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(("label", "message"), [(-1, "without a label"), (3, "scores 3 classes")])
def test_a_label_that_is_no_class_number_is_named(name, label, message):
    with pytest.raises(ValueError, match=message):
        EVERY[name]()(P.log(), torch.tensor([label, *Y[1:]]))


def test_signs_are_not_taken_for_class_numbers():
    with pytest.raises(ValueError, match="as 0 and 1"):
        nn.SquaredLoss()(BINARY_SCORES, 2 * BINARY_Y - 1)


def test_dmi_does_not_overflow_with_many_classes():
    labels = torch.arange(2000) % 100
    value = nn.DMILoss()(50 * torch.eye(100)[labels], labels)
    assert value.item() == pytest.approx(-100 * np.log(20), rel=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.ForwardLoss(T.T), "transposed"),
        (lambda: nn.BackwardLoss([[0.5, 0.5], [0.5, 0.5]]), "singular"),
        (lambda: nn.CWDLoss(T, Y, margin="hinge"), "takes two classes"),
        (lambda: nn.CWDLoss(BINARY_T, [-1, 1]), "as 0 and 1"),
        (lambda: nn.VolMinNetLoss(4)(P, Y), "3 outputs, but the loss was made for 4"),
        (lambda: nn.GCELoss(0), "exponent"),
        (lambda: nn.SRLoss()(BINARY_SCORES, BINARY_Y), "one output for each class"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
