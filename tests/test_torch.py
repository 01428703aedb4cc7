import numpy as np
import pytest

import gramc
from gramc.adp import Algebra, Distribution, Input, PositionWeights
from gramc.family.folding import CAN, G6

torch = pytest.importorskip("torch")
inside = pytest.importorskip("gramc.autograd").inside


@pytest.fixture(scope="module")
def model():
    single, pair = Distribution("single", np.ones((2, 4))), Distribution("pair", np.ones((4, 4)), 2)
    x, each, both = Input("x", 2), PositionWeights("each", 2), PositionWeights("both")
    scores = Algebra(
        base=lambda a: single[x[a], a] * each[a, 0],
        close=lambda a, s, b: pair[a, b] * each[b, 1] * both[a, b] * s,
        split=lambda s, t: s * t,
    )
    return gramc.compile(G6, scores, labels=CAN)


def random(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("labels", [None, ["(????)", "??.??"]])
def test_gradients_equal_finite_differences(model, labels):
    torch.manual_seed(0)
    x = [torch.randint(2, (6,)), np.arange(5) % 2]

    def scores(rules, pair, each, other, both, last):
        given = {"rules": rules, "pair": pair, "each": [each, other], "both": [both, last], "x": x}
        return inside(model, ["GCNAGC", "ACGUA"], given, labels=labels)

    shapes = (6,), (4, 4), (6, 2), (5, 2), (6, 6), (5, 5)
    assert torch.autograd.gradcheck(scores, [random(*shape) for shape in shapes])


def test_one_string_takes_bare_tensors_of_any_precision(model):
    each = random(4, 2, dtype=torch.float32)
    given = {"each": each, "both": np.zeros((4, 4)), "x": torch.zeros(4, dtype=int)}
    score = inside(model, "GAAC", given)
    model.log_weights["pair"] += 5  # The backward pass uses the weights of the forward one.
    score.backward()
    model.log_weights["pair"] -= 5
    counts = model.expected_counts("GAAC", {**given, "each": each.detach()})
    assert score.dtype == each.grad.dtype == torch.float32
    assert score.item() == pytest.approx(counts.inside[0])
    np.testing.assert_allclose(each.grad, counts.positions["each"][0], atol=1e-6)


def test_the_benchmark_compares_like_with_like():
    g6_in_torch = pytest.importorskip("benchmarks.grammars").g6_in_torch
    model, codes = gramc.compile(G6), torch.randint(4, (3, 21))
    model.randomise(spread=1)
    logs = {name: torch.tensor(x) for name, x in model.log_weights.items()}
    ours = inside(model, [gramc.RNA.decode(x) for x in codes.numpy()], logs)
    torch.testing.assert_close(ours, g6_in_torch(codes, logs))


def test_the_manual_runs():
    from test_docs import ROOT, examples_of

    names = {}
    for example in examples_of(ROOT / "docs" / "gradients.md", "python torch"):
        exec(example, names)
    assert names["losses"][-1] < names["losses"][0] / 2
