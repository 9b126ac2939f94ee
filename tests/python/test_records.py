"""Records in every form of batch, against enumeration."""

import itertools
import math

import jax
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import lensr
import lensr.jax
from lensr.torch import LogicLoss

TAGS = """
entity Token in order;
given capital(Token): bool;
predict tag(Token): one of { O, B, I };
rule follows: forall t: tag(t) is I -> not first(t) and tag(t - 1) is not O;
rule names weight 1.5: forall t: capital(t) -> tag(t) is not O;
"""
CAPITALS = [[True, False, True, False], [False], [False, True, True]]
LENGTHS = torch.tensor([4, 1, 3])
MASK = torch.arange(4) < LENGTHS[:, None]
LABELS = torch.tensor([[1, 2, 0, 0], [0, 9, 9, 9], [1, -100, 2, 9]])
DICTS = [{"capital": capital} for capital in CAPITALS]
COLLATED = {"capital": torch.tensor([row + [True] * (4 - len(row)) for row in CAPITALS])}


@pytest.fixture(scope="module")
def tags():
    return lensr.Rules(source=TAGS)


def logits(dtype=torch.float64):
    return (2 * (3 * torch.arange(36.0)).cos()).reshape(3, 4, 3).to(dtype).requires_grad_()


def enumerated(scores, capital, weight=1.5):
    """Every world that keeps the hard rule, and its log weight."""
    worlds = [
        world
        for world in itertools.product(range(3), repeat=len(capital))
        if all(tag != 2 or before != 0 for before, tag in itertools.pairwise((0, *world)))
    ]
    logs = scores.log_softmax(1)
    each = [sum(logs[t, tag] - weight * (capital[t] and tag == 0) for t, tag in enumerate(it)) for it in worlds]
    return torch.tensor(worlds), torch.stack(each)


def conditioned(scores, weight=1.5):
    losses = []
    for own, capital, labels in zip(scores, CAPITALS, LABELS, strict=True):
        worlds, logs = enumerated(own, capital, weight)
        labels = labels[: len(capital)]
        losses.append(logs.logsumexp(0) - logs[((worlds == labels) | (labels < 0)).all(1)].logsumexp(0))
    return torch.stack(losses)


def marginals(scores, weight=1.5):
    padded = torch.zeros_like(scores)
    for example, capital in enumerate(CAPITALS):
        worlds, logs = enumerated(scores[example], capital, weight)
        padded[example, : len(capital)] = (logs.softmax(0)[:, None, None] * torch.eye(3)[worlds]).sum(0)
    return padded


def assert_same_with_gradients(found, expected, inputs):
    torch.testing.assert_close(found, expected)
    outer = torch.arange(1.0, 1 + found.numel(), dtype=found.dtype).sin().reshape(found.shape)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, outer) for each in (found, expected)))


def scattered(padded):
    """Moves some padding to the front and the middle."""
    return padded[torch.arange(3)[:, None], torch.tensor([[0, 1, 2, 3], [1, 2, 0, 3], [0, 3, 1, 2]])]


FORMS = {
    "dicts, flat": lambda loss, x: loss(x[MASK], DICTS, LABELS[MASK]),
    "dicts, padded": lambda loss, x: loss(x, DICTS, LABELS),
    "grounded": lambda loss, x: loss(x, loss.rules.ground_all(DICTS), LABELS),
    "lengths": lambda loss, x: loss(x, COLLATED, LABELS, lengths=LENGTHS),
    "counts in the batch": lambda loss, x: loss(x, COLLATED | {"Token": LENGTHS}, LABELS),
    "mask": lambda loss, x: loss(x, COLLATED, LABELS, mask=MASK.long()),
    "mask with gaps": lambda loss, x: loss(
        scattered(x), {"capital": scattered(COLLATED["capital"])}, scattered(LABELS), mask=scattered(MASK)
    ),
    "probabilities": lambda loss, x: loss(probabilities=x.softmax(2), examples=DICTS, labels=LABELS),
    "labels in the records": lambda loss, x: loss(
        x, [it | {"tag": tags} for it, tags in zip(DICTS, [list("BIOO"), ["O"], ["B", None, "I"]], strict=True)]
    ),
}


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_batch_gives_the_loss_of_enumeration(tags, form, reduction):
    x = logits()
    expected = conditioned(x) if reduction == "none" else conditioned(x).mean()
    assert_same_with_gradients(FORMS[form](LogicLoss(tags, "conditioned", reduction=reduction), x), expected, x)


def test_a_data_loader_collates_what_the_loss_takes(tags):
    items = [
        {"capital": own, "Token": int(n), "word": "x"} for own, n in zip(COLLATED["capital"], LENGTHS, strict=True)
    ]
    batch = next(iter(DataLoader(items, 3)))
    assert LogicLoss(tags)(logits(), batch) == LogicLoss(tags)(logits(), DICTS)


def test_marginals_and_weights_are_differentiable(tags):
    x, weight = logits(), torch.nn.Parameter(torch.tensor(0.7, dtype=torch.float64))
    loss = LogicLoss(tags, "conditioned", reduction="none", weights={"names": weight})
    assert list(loss.parameters()) == [weight]
    assert_same_with_gradients(loss.marginals(x, DICTS), marginals(x, weight), (x, weight))
    assert_same_with_gradients(loss(x, DICTS, LABELS), conditioned(x, weight), (x, weight))
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss(x, DICTS, LABELS).sum(), x, create_graph=True)[0].square().sum().backward()


def test_best_is_that_of_enumeration_and_marks_padding(tags):
    best = LogicLoss(tags).best(logits(), COLLATED, mask=MASK)
    for found, scores, capital in zip(best, logits(), CAPITALS, strict=True):
        worlds, logs = enumerated(scores, capital)
        assert found.tolist() == worlds[logs.argmax()].tolist() + [-1] * (4 - len(capital))


def test_minus_infinity_masks_a_value(tags):
    x = logits()
    masked = x + torch.tensor([0, 0, -math.inf]).where(torch.arange(4)[:, None] == 3, 0)
    found = LogicLoss(tags, "conditioned", reduction="none")(masked, DICTS, LABELS)
    torch.testing.assert_close(found, conditioned(masked))
    assert torch.autograd.grad(found.sum(), x)[0].isfinite().all()
    with pytest.raises(lensr.LensrError, match="rule out every answer"):
        tags.predict([[-math.inf, -math.inf, 0.0]], [{"capital": [False]}])


@pytest.mark.parametrize("overflow", [math.inf, math.nan])
def test_an_overflow_makes_a_gradient_scaler_skip_the_step(tags, overflow):
    x = logits(torch.float32)
    optimiser, scaler = torch.optim.SGD([x], 1), torch.amp.GradScaler("cpu")
    loss = LogicLoss(tags)((x + torch.zeros(36).index_fill(0, torch.tensor(4), overflow).view(3, 4, 3)).half(), DICTS)
    scaler.scale(loss).backward()
    scaler.step(optimiser)
    assert not loss.isfinite() and torch.equal(x, logits(torch.float32))


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_compiled_code_takes_new_examples_without_recompiling(tags, reduction):
    loss = LogicLoss(tags, "conditioned", reduction=reduction, weights={"names": torch.nn.Parameter(torch.tensor(1.5))})

    def collated(x, capital, lengths):
        batch = {"examples": {"capital": capital}, "lengths": lengths}
        return loss(x, labels=LABELS % 2, **batch).sum() + loss.marginals(x, **batch).square().sum(), loss.best(
            x, **batch
        )

    def listed(x, examples):
        return (loss(x, examples, LABELS % 2).sum(),)

    batches = {
        collated: [(COLLATED["capital"], LENGTHS), (~COLLATED["capital"], torch.tensor([2, 4, 0]))],
        listed: [(tags.ground_all(DICTS),), (tags.ground_all(DICTS[::-1]),)],
    }
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        for step, arguments in batches.items():
            compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
            for rest in arguments:
                x = logits(torch.float32)
                found, expected = compiled(x, *rest), step(x, *rest)
                torch.testing.assert_close(found[1:], expected[1:])
                assert_same_with_gradients(found[0], expected[0], (x, *loss.parameters()))


def test_func_grad(tags):
    loss = LogicLoss(tags, "conditioned")
    for function in (
        lambda x: loss(x, DICTS, LABELS),
        lambda x: loss.marginals(x, COLLATED, lengths=LENGTHS).square().sum(),
    ):
        x = logits()
        torch.testing.assert_close(torch.func.grad(function)(x.detach()), torch.autograd.grad(function(x), x)[0])


def test_jax_under_jit_and_grad(tags):
    loss, x = lensr.jax.LogicLoss(tags, "conditioned"), logits()

    def total(scores, capital, lengths):
        batch = {"examples": {"capital": capital}, "lengths": lengths}
        return loss(scores, labels=LABELS.numpy(), **batch) + (loss.marginals(scores, **batch) ** 2).sum()

    scores = x.detach().numpy()
    value, gradient = jax.jit(jax.value_and_grad(total))(scores, COLLATED["capital"].numpy(), LENGTHS.numpy())
    expected = conditioned(x).mean() + marginals(x).square().sum()
    assert float(value) == pytest.approx(expected.item(), rel=1e-5)
    assert np.asarray(gradient) == pytest.approx(torch.autograd.grad(expected, x)[0].numpy(), abs=1e-5)
    assert loss.best(scores, DICTS).tolist() == LogicLoss(tags).best(x, DICTS).tolist()


def test_relations_may_be_tuples_or_padded_matrices():
    rules = lensr.Rules(
        source="""entity Node; given road(Node, Node): bool; given colour(Node): one of { red, blue };
        predict used(a: Node, b: Node) where road(a, b): bool;
        rule r: forall a: colour(a) is red -> count(b: used(a, b)) == 1;"""
    )
    graphs = [
        {"road": [[0, 1], [0, 2], [2, 1]], "colour": ["red", "blue", None]},
        {"road": np.array([[1, 0]]), "colour": ["blue", "red"]},
    ]
    roads = torch.zeros(2, 3, 3, dtype=torch.bool)
    roads[[0, 0, 0, 1], [0, 0, 2, 1], [1, 2, 1, 0]] = True
    x = -torch.arange(1.0, 19).reshape(2, 3, 3)
    collated = {"road": roads, "colour": torch.tensor([[0, 1, -1], [1, 0, 0]])}
    padded = rules.predict(x, collated, lengths=[3, 2])
    assert padded.best[roads].tolist() == rules.predict(x[roads], graphs).best.tolist() == [1, 0, 0, 1]
    assert rules.ground(graphs[0]).terms("used").tolist() == graphs[0]["road"]


def test_probabilities_are_taken_by_name(tags):
    chances = logits().detach().softmax(2)
    with pytest.warns(lensr.LensrWarning, match="`probabilities=`"):
        tags.predict(chances, DICTS)
    assert tags.predict(probabilities=chances, examples=DICTS).marginals == pytest.approx(
        marginals(logits()).detach().numpy()
    )
    with pytest.raises(lensr.LensrError, match=r"(?s)probabilities of `tag\(0\)` in example 0.*logits"):
        tags.predict(probabilities=logits(), examples=DICTS)


def test_best_says_when_it_is_inexact():
    source = "sort I = { 0..9 }; predict at(I): one of I; rule r: forall a, b: a != b -> at(a) != at(b);"
    loss = LogicLoss(lensr.Rules(source=source, settings={"train.compile_seconds": 1e-6}))
    x = 9 * torch.eye(9)[None]
    with pytest.warns(lensr.LensrWarning, match="inexact"):
        assert sorted(loss.best(x)[0].tolist()) == list(range(9))
    assert loss.predict(x).exact.tolist() == [False]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda r, x: r.predict(x, COLLATED, lengths=[5, 1, 3]), "capital"),
        (lambda r, x: r.predict(x, DICTS[:2]), r"shape \[5, 3\].*padded to at least \[2, 4, 3\]"),
        (lambda r, x: r.predict(x, DICTS, lengths=[4, 1, 2]), "2 of `Token`, but `capital` shows 3"),
        (lambda r, x: r.predict(x, r.ground_all(DICTS), lengths=[4, 1, 2]), "example 2 has 3 of `Token`"),
        (lambda r, x: r.predict(x, COLLATED, lengths=[4, 1]), "`capital` for 2 examples"),
        (lambda r, x: r.predict(np.full((2, 4), 0.5), DICTS), "expected logits of `tag`"),
        (lambda r, x: r.predict(x, COLLATED, mask=MASK[:, :3]), "like the mask"),
        (lambda r, x: r.predict(x, COLLATED, mask=MASK * 0.5), "true or 1"),
        (lambda r, x: r.predict(x, COLLATED, lengths=[4, -1, 3]), "negative"),
        (lambda r, x: r.predict(x, lengths=LENGTHS), "no key `capital`"),
        (lambda r, x: r.predict(x, DICTS, probabilities=x), "either"),
        (lambda r, x: LogicLoss(r, weights={"follows": 1}), "names"),
    ],
)
def test_bad_batches_say_what_was_expected(tags, call, expected):
    with pytest.raises(lensr.LensrError, match=expected):
        call(tags, logits())


def test_classes_and_relations_train_together():
    source = """predict class(Object): one of Class; predict relation(Object, Object): one of Predicate;
        rule r: forall p, x: wear(p, x) -> p is person and x is hat;"""
    logic = LogicLoss(lensr.Rules(source=source, classes=["hat", "person"], predicates=["wear", "near"]), "conditioned")
    scene = {"objects": [{"box": [0, 0, 5, 9]}, {"box": [1, 0, 3, 2]}], "pairs": [[0, 1]]}
    heads = {"class": torch.zeros(2, 2, requires_grad=True), "relation": torch.zeros(1, 2, requires_grad=True)}
    optimiser = torch.optim.SGD(heads.values(), 1)
    for _ in range(20):
        optimiser.zero_grad()
        logic(heads, [scene], {"class": [-1, -1], "relation": [0]}).backward()
        optimiser.step()
    assert heads["class"].argmax(1).tolist() == [1, 0]


def test_lists_that_a_data_loader_transposed_are_refused(tags):
    items = [{"capital": [True, False]}, {"capital": [True, True]}]
    with pytest.raises(lensr.LensrError, match="`capital` is square"):
        LogicLoss(tags)(torch.zeros(2, 2, 3), next(iter(DataLoader(items, 2))))


def test_every_job_warns_of_probabilities_given_as_logits(tags):
    logic = LogicLoss(tags)
    for job in (logic, logic.best, logic.marginals):
        with pytest.warns(match="look like probabilities"):
            job(logits().softmax(2), DICTS)


def test_a_matrix_needs_a_place_for_each_entity():
    rules = lensr.Rules(source=TAGS + "given near(Token, Token): bool; rule r: forall a, b: near(a, b) -> tag(a) is O;")
    for shape in [(3, 3, 3), (3, 4, 5)]:
        with pytest.raises(lensr.LensrError, match="a place for each `Token`"):
            rules.predict(logits(), COLLATED | {"near": torch.zeros(shape)}, lengths=LENGTHS)


def test_a_rule_can_ask_whether_a_vector_is_missing():
    source = "entity E; given seen(E): vector; predict p(E): bool; rule r: forall e: missing(seen(e)) <-> p(e);"
    assert lensr.Rules(source=source).predict([0.0, 0.0], {"seen": [np.ones(3), None]}).best.tolist() == [0, 1]


def test_a_batch_of_unlabelled_records_gets_the_exact_loss(tags):
    unlabelled = [each | {"tag": None} for each in DICTS]
    assert LogicLoss(tags, "conditioned")(logits(), unlabelled) == LogicLoss(tags)(logits(), DICTS)


def test_names_and_exact_numbers_pass_through_every_transform():
    source = """entity E; given word(E): category; given size(E): number; predict p(E): bool;
        rule r: forall e: word(e) is cat and size(e) <= 0.1 -> p(e);"""
    rules = lensr.Rules(source=source)
    batch = {"word": [["cat", "dog"], ["cat"]], "size": np.full((2, 2), 0.1)}
    logic, in_jax = LogicLoss(rules, reduction="sum"), lensr.jax.LogicLoss(rules, reduction="sum")
    expected = [[-0.5, 0], [-0.5, 0]]
    assert torch.func.grad(lambda x: logic(x, batch, lengths=[2, 1]))(torch.zeros(2, 2)).tolist() == expected
    assert jax.jit(jax.grad(lambda x: in_jax(x, batch, lengths=[2, 1])))(np.zeros((2, 2))).tolist() == expected


def test_a_labelled_scene_dict_has_every_pair_under_pairs_all():
    source = "data scenes { pairs: all } predict relation(Object, Object): one of Predicate;"
    rules = lensr.Rules(source=source, classes=["hat"], predicates=["on"])
    image = {"objects": [{"class": "hat", "box": [0, 0, 1, 1]}] * 3, "relations": [[0, "on", 1]]}
    assert len(rules.ground(image).pairs) == 6


def test_evidence_that_requires_a_gradient_is_warned_of(tags):
    chances = list(torch.full((4,), 0.5, requires_grad=True))
    with pytest.warns(match="`capital` requires a gradient"):
        LogicLoss(tags)(logits()[0], {"capital": chances})


def test_marginals_keep_the_evidence_of_their_forward_pass(tags):
    def gradient(spoil):
        x, capital = logits(), COLLATED["capital"].clone()
        total = LogicLoss(tags).marginals(x, {"capital": capital}, lengths=LENGTHS)[..., 0].sum()
        spoil(capital)
        return torch.autograd.grad(total, x)[0]

    assert torch.equal(gradient(torch.Tensor.zero_), gradient(lambda capital: None))


def test_the_least_float_masks_as_any_large_number_does(tags):
    def predict(mask):
        return tags.predict(np.array([[mask, mask, 0], [1, 2, 3]]), {"capital": [False, False]})

    found, expected = predict(np.finfo(np.float32).min), predict(-1e3)
    assert found.best.tolist() == expected.best.tolist() == [1, 2]
    assert np.allclose(found.marginals, expected.marginals, atol=1e-5)


def test_a_probability_of_zero_has_a_finite_gradient(tags):
    x = torch.tensor([[20.0, 0, 0], [0, 0, 20]], dtype=torch.half, requires_grad=True)
    LogicLoss(tags)(probabilities=x.softmax(1), examples={"capital": [False, False]}).backward()
    assert x.grad.isfinite().all()
