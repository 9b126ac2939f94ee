import json
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lensr

LOGITS = np.array([[1.0, 0.2, -0.5], [0.7, -1.0, 0.3]])


def test_the_exact_loss_is_that_of_enumeration(rules, scenes):
    chances = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
    worlds = np.outer(*chances) * [[0, 1, 1], [math.exp(-2), 1, 1], [math.exp(-2), 1, 1]]
    for logits in [LOGITS, np.asfortranarray(LOGITS), LOGITS.tolist(), LOGITS.astype(">f8")]:
        values, gradient = lensr.Loss(rules)(logits, scenes[:2])
        assert values == pytest.approx([-math.log(worlds.sum()), 0], abs=1e-12)
        assert gradient == pytest.approx(chances - [worlds.sum(1), worlds.sum(0)] / worlds.sum(), abs=1e-12)
    assert rules.predict(LOGITS, scenes[0]).best.tolist() == [0, 2]


def test_predictions_are_those_of_the_command(lensrc, tmp_path):
    lensrc("init .")
    lensrc("train --rules rules.lensr --out model --epochs 2 --logic none --set train.calibrate=false")
    raw, ruled = (lensrc(f"predict --model model test.jsonl --top 99 {flag}") for flag in ["--raw", ""])
    rules = lensr.Rules(tmp_path / "rules.lensr")
    images = [json.loads(line)["objects"] for line in (tmp_path / "test.jsonl").read_text().splitlines()]
    scenes = [
        lensr.Scene([o["class"] for o in image], [o["box"] for o in image], scores=[o.get("score", 1) for o in image])
        for image in images
    ]

    def chances(lines, name):
        rankings = (dict(line["terms"].get(name, line)["ranking"]) for line in lines)
        return np.array([[ranking[value] for value in rules.values[name]] for ranking in rankings])

    position = chances(raw, "position")
    logits = {"relation": np.log(chances(raw, "relation")), "position": np.log(position / (1 - position))}
    prediction = rules.predict(logits, scenes)
    for name in rules.values:
        assert prediction.marginals[name] == pytest.approx(chances(ruled, name), abs=1e-6)
    assert [[rules.values["relation"][value]] for value in prediction.best["relation"]] == [it["best"] for it in ruled]


def test_errors_carry_the_diagnostics_of_the_command(lensrc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.lensr").write_text("predict tags: any of { cat, dog };\nrule r: cat -> not dgo;\n")
    with pytest.raises(lensr.LensrError, match="did you mean `dog`") as raised:
        lensr.Rules("r.lensr")
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics == lensrc("check r.lensr")[0]["diagnostics"]


def test_rows_with_and_without_evidence():
    free = lensr.Rules(source="sort S = { a, b }; predict f(S): one of { x, y, z }; rule r: f(a) != f(b);")
    assert lensr.Loss(free)(np.zeros((4, 2, 3)))[0] == pytest.approx([math.log(1.5)] * 4)
    assert lensr.Loss(free)(np.zeros((0, 2, 3)))[0].size == 0
    assert free.predict([[[3, 2, 0], [9, 0, 1]]]).best.tolist() == [[1, 0]]
    source = "predict stays_in: bool; rule r: age > 65 and sky is rain and alone -> stays_in;"
    rules = lensr.Rules(source=source, columns={"age": float, "sky": ["sun", "rain"], "alone": bool})
    rows = [{"age": age, "sky": "rain", "alone": np.True_} for age in [np.int64(70), 30, None]]
    assert rules.predict(-np.ones(3), rows).best.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda r, s: r.predict(LOGITS.T, s[:1]), r"shape \[2, 3\].*but got \[3, 2\]"),
        (lambda r, s: r.predict(LOGITS * np.nan, s[:1]), "expected finite logits"),
        (lambda r, s: r.predict(LOGITS), "examples must be given"),
        (lambda r, s: r.predict({"relations": LOGITS}, s[:1]), r"keys \['relation'\]"),
        (lambda r, s: r.predict(LOGITS, [7]), "a Scene, a dict"),
        (lambda r, s: r.predict("many", s), "as numbers"),
        (lambda r, s: r.ground_all([s[0], lensr.Scene(["zebra"], [[0] * 4])]), "(?s)`1`.*`zebra`.*`person` or `hat`"),
        (lambda r, s: r.ground(lensr.Scene([2], [[0] * 4])), "no index among 2"),
        (lambda r, s: r.ground(lensr.Scene([0], [[0, 0, np.nan, 1]])), "NaN"),
        (lambda r, s: lensr.Scene([0, 1], [[0] * 4]), r"shape \(2, 4\)"),
        (lambda r, s: lensr.Scene([0], [[0] * 4], [[0, -1]]), "from 0 to 0"),
        (lambda r, s: lensr.Loss(r, "conditioned")(LOGITS, s[:1], [0, 3]), "below 3"),
        (lambda r, s: lensr.Loss(r, "conditioned")(LOGITS, s[:1]), "needs labels"),
        (lambda r, s: lensr.Loss(r, "semantic"), "`exact`"),
        (lambda r, s: lensr.Loss(r, "embedding"), "needs examples"),
        (lambda r, s: lensr.Rules(source="", classes=[], predicates=[], boxes="ltrb"), "`xyxy`"),
        (lambda r, s: lensr.Rules(source="rule r: " + "(" * 100_000), "nested"),
    ],
)
def test_bad_input_says_what_was_expected(rules, scenes, call, expected):
    with pytest.raises(lensr.LensrError, match=expected):
        call(rules, scenes)


def test_other_threads_run_during_a_long_call():
    rules = lensr.Rules(source="predict f: any of { a, b }; rule r: a or b;", settings={"embedder.steps": 1500})
    worker, turns = threading.Thread(target=lambda: lensr.Loss(rules, "embedding")), 0
    worker.start()
    while worker.is_alive():
        worker.join(0.001)
        turns += 1
    assert turns > 10


def test_topics_follow_their_seeds(root):
    notes = [json.loads(line) for line in (root / "examples/notes/notes.jsonl").read_text().splitlines()]
    model = lensr.TopicModel(root / "examples/notes/rules.lensr", settings={"model.sweeps": 50}).fit(notes)
    copy = pickle.loads(pickle.dumps(model))
    shares = copy.transform([" ".join(words) for words in model.topics.values()] + [""])
    assert shares.sum(1) == pytest.approx(1)
    assert shares[:-1].argmax(1).tolist() == list(range(len(model.topics)))


def test_a_topic_model_replaces_no_file(root, tmp_path):
    source = (root / "examples/notes/rules.lensr").read_text()
    rules = tmp_path / "rules.lensr"
    rules.write_text("// Mine.")
    model = lensr.TopicModel(rules, settings={"model.sweeps": 2})
    model.source = source
    model.fit(json.loads(line) for line in (root / "examples/notes/notes.jsonl").read_text().splitlines())
    model.save(tmp_path / "model")
    for taken in (rules, tmp_path, tmp_path / "model"):
        with pytest.raises(FileExistsError):
            model.save(taken)
    assert rules.read_text() == "// Mine." and (tmp_path / "model/model.json").exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "rules.lensr"]


def test_a_rule_must_say_which_class_it_reads():
    source = "predict kind(Object): one of Class; rule r: forall o: o is hat;"
    with pytest.warns(lensr.LensrWarning, match=r"`kind\(o\) is hat` for the prediction, or `o.class is hat`"):
        lensr.Rules(source=source, classes=["person", "hat"], predicates=["wear"])


def test_threads_can_share_rules(rules, scenes):
    loss, logits = lensr.Loss(rules), np.tile(LOGITS, (200, 1))
    expected = loss(logits, scenes * 100)[0]
    with ThreadPoolExecutor(8) as pool:
        for values, _ in pool.map(lambda _: loss(logits, scenes * 100), range(64), timeout=120):
            assert np.array_equal(values, expected)
