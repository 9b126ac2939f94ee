"""The accuracy figures of docs/results.md, as means and standard deviations over seeds.

    LENSR_DATA=... python tests/bench/results.py [SECTION...]

Runs are spread over the cores, one thread each. It needs only Python's standard library.
"""

import os
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from common import ROOT, executables, print_table, real_data, run

SCRATCH = tempfile.TemporaryDirectory()
FEW = "--labelled 0.01"


def example(name: str) -> Path:
    return ROOT / f"examples/{name}.lensr"


def scratch(name: str, text: str) -> Path:
    Path(SCRATCH.name, name).write_text(text)
    return Path(SCRATCH.name, name)


def over_seeds(commands: list[Callable[[int], list[object]]], seeds: int) -> Iterable[list[Any]]:
    def one(command: Callable[[int], list[object]], seed: int) -> Any:
        return run("lensrc", *command(seed), "--seed", seed, "--json", "--threads", 1, "--device", "cpu").json

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for runs in [[pool.submit(one, command, seed) for seed in range(seeds)] for command in commands]:
            yield [each.result() for each in runs]


def spread(values: Iterable[float], scale: float = 100) -> str:
    scaled = [scale * value for value in values]
    return f"{mean(scaled):.2f} ± {stdev(scaled):.2f}"


def cell(values: list[float], key: str) -> str:
    if key == "log_loss":
        return f"{mean(values):.3f} ± {stdev(values):.3f}"
    return spread(values, 1 if key == "violations" else 100)


def training(rules: Path | Callable[[int], Path], options: str, data: str = "vrd") -> Callable[[int], list[object]]:
    return lambda seed: [
        "train",
        "--rules",
        rules(seed) if callable(rules) else rules,
        "--data",
        real_data(data),
        *options.split(),
    ]


def compare(title: str, seeds: int, variants: dict[str, Callable[[int], list[object]]]) -> None:
    rows: list[list[str]] = []
    for name, runs in zip(variants, over_seeds(list(variants.values()), seeds), strict=True):
        metrics = [each["metrics"]["baselines"] | each["metrics"] for each in runs]
        keys, baselines = list(metrics[0]["bare"]), [] if rows else list(metrics[0]["baselines"])
        rows = rows or [[f"{title}, {seeds} seeds", *keys]]
        for side in [*baselines, "bare", "ruled"]:
            cells = [cell([it[side][key] for it in metrics], key) for key in keys]
            rows.append([side if side in baselines else f"{name}: {side}", *cells])
        fitted = {key: mean(each["calibration"][key] for each in runs) for key in ["temperature", "strength"]}
        fitted |= {key: mean(each[key] for each in runs) for key in ["mended", "spoiled"]}
        fitted["tempered_log_loss"] = mean(it["tempered_log_loss"] for it in metrics)
        fitted["served"] = mean((each["embedder"] or {}).get("served") or 0 for each in runs)
        print(f"{name}:", *(f"{key} {value:.3f}" for key, value in fitted.items()))
    print_table(rows)


def few_labels() -> None:
    options = [f"--logic {logic}" for logic in ["none", "embedding", "exact", "fuzzy"]]
    options += ["--set train.calibrate=false", "--set embedder.steps=0 --set embedder.examine=false"]
    compare(f"vrd.lensr {FEW}", 5, {option: training(example("vrd"), f"{FEW} {option}") for option in options})


def shuffled(seed: int) -> Path:
    """The rich rules with their predicates permuted. `watch` and `face` stay, since they are classes too."""
    names = [name.replace(" ", "_") for name in re.findall('"(.*?)"', real_data("vrd/predicates.json").read_text())]
    names = ["`in`" if name == "in" else name for name in names if name not in ["watch", "face"]]
    others = dict(zip(names, random.Random(seed).sample(names, len(names)), strict=True))
    text = re.sub(
        r"^use .*|`in`|\w+",
        lambda word: others.get(word[0], word[0]),
        example("vrd-rich").read_text(),
        flags=re.MULTILINE,
    )
    return scratch(f"shuffled{seed}.lensr", text)


def rich_few_labels() -> None:
    options = f"{FEW} --set train.refit=false"
    variants = {
        logic: training(example("vrd-rich"), f"{options} --logic {logic}") for logic in ["none", "embedding", "exact"]
    }
    compare(f"vrd-rich.lensr {FEW}", 5, variants | {"shuffled": training(shuffled, options)})


def tables() -> None:
    for name, data in [("sushi", "sushi"), ("cellcycle", "hierarchy"), ("enron", "hierarchy")]:
        compare(name, 5, {"conditioned": training(example(name), "--logic conditioned", data)})


def defaults() -> None:
    """The default prediction beside the network that never saw the rules."""
    for name, data in [("vrd", "vrd"), ("vrd-rich", "vrd"), ("titanic", "titanic"), ("adult", "adult")]:
        for share in [1, 0.05]:
            options = {"none": f"--labelled {share} --logic none", "default": f"--labelled {share}"}
            compare(f"{name} {share}", 3, {key: training(example(name), it, data) for key, it in options.items()})


def table_losses() -> None:
    """The choice of the default loss for tables, on validation rows: each program loses its test file."""
    for name, data in [("titanic", "titanic"), ("adult", "adult"), ("sushi", "sushi"), ("enron", "hierarchy")]:
        rules = scratch(f"{name}.lensr", re.sub(r', test: ".*?"', "", example(name).read_text()))
        options = "--labelled 0.2 --set train.validation=0.5 --logic"
        logics = ["none", "embedding", "exact", "conditioned"]
        compare(name, 3, {logic: training(rules, f"{options} {logic}", data) for logic in logics})


def paper_rules() -> Path:
    options = ["--data", real_data("vrd"), "--per-triple", "--set", "data.pairs=annotated"]
    mined = run("lensrc", "mine", example("vrd-paper"), *options).output
    return scratch("paper.lensr", example("vrd-paper").read_text() + mined)


def table1() -> None:
    he, sr = "--heterogeneous", "--regulariser 0.1"
    variants = {
        "general": "gcn --graph general",
        "CNF": "gcn --graph cnf",
        "CNF, HE": f"gcn --graph cnf {he}",
        "d-DNNF": "gcn",
        "d-DNNF, SR": f"gcn {sr}",
        "d-DNNF, HE": f"gcn {he}",
        "d-DNNF, HE + SR": f"gcn {he} {sr}",
        "TreeLSTM": "treelstm --steps 500",
        "parity moments": "moments",
    }
    sets = {name: (real_data(f"entailment/{name}.txt"), "random") for name in ["low", "moderate", "high"]}
    clauses = run("lensrc", "formulas", "--variables", 20, "--clauses", "40-60", "--seed", 2019).output
    sets["3-CNF"] = (scratch("clauses.txt", clauses), "near")
    rows = [["entailment, 10 seeds", *sets]]
    for name, options in variants.items():

        def command(path: Path, violating: str, options: str = options) -> Callable[[int], list[object]]:
            return lambda _: ["entail", path, "--violating", violating, "--embedder", *options.split()]

        # The paper's embedders are slow on circuits of this size.
        results = list(over_seeds([command(*each) for each in sets.values()][: 4 if options == "moments" else 3], 10))
        rows.append([name, *(spread(it["accuracy"] for it in runs) for runs in results), "-"][:5])
    rows.append(
        ["literal marginals", *(spread(it["baselines"]["literal_marginals"] for it in runs) for runs in results)]
    )
    print_table(rows)


def table2() -> None:
    def gcn(graph: str, heterogeneous: str, regulariser: float) -> str:
        settings = {"form": "paper", "graph": graph, "heterogeneous": heterogeneous, "regulariser": regulariser}
        return " ".join(f"--set embedder.{key}={value}" for key, value in settings.items())

    variants = {
        "no logic": "--logic none",
        "semantic loss": "--logic exact",
        "TreeLSTM, CNF": "--set embedder.form=treelstm --set embedder.graph=cnf",
        "TreeLSTM, d-DNNF": "--set embedder.form=treelstm",
        "CNF": gcn("cnf", "false", 0),
        "CNF, HE": gcn("cnf", "true", 0),
        "d-DNNF": gcn("ddnnf", "false", 0),
        "d-DNNF, SR": gcn("ddnnf", "false", 0.1),
        "d-DNNF, HE": gcn("ddnnf", "true", 0),
        "d-DNNF, HE + SR": gcn("ddnnf", "true", 0.1),
        "gated": "",
    }
    rules = paper_rules()
    compare("the paper's rules", 3, {name: training(rules, options) for name, options in variants.items()})


def best() -> None:
    """The rich example's model on every pair. The rich rules are about related pairs, so the mined ones stand in."""
    model = re.findall("^model .*", example("vrd-rich").read_text(), re.MULTILINE)[0]
    rules = scratch("best.lensr", re.sub("^model .*", model, paper_rules().read_text(), flags=re.MULTILINE))
    options = "--set train.epochs=40 --set train.refit=true --set train.logic_weight=0.03"
    compare("the rich model, all pairs", 3, {"embedding": training(rules, options)})


if __name__ == "__main__":
    executables()
    for section in [defaults, few_labels, rich_few_labels, tables, table_losses, table1, table2, best]:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()
