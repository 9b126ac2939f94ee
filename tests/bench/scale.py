"""Every command, loss and reader at three sizes, on freshly generated synthetic inputs, with peak memory.

    pip install .
    python tests/bench/scale.py [sizes] [genome] [crowded]

`sizes` ends each row with the growth from the usual size to ten times that. A reader also gets its ratio to
Python's `json` or `csv` on the largest file, which only parse it.
"""

import csv
import gc
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import common
import numpy as np
import synthetic
from common import Run, executables, print_table

import lensr

RNG = np.random.default_rng()
USUAL = 2000
PARSING: dict[str, float] = {}


def run(*command: object) -> Run:
    """A job of under five seconds is run three times, and the fastest counts."""
    first = common.run(*command)
    return min([first, *(common.run(*command) for _ in range(2 * (first.seconds < 5)))], key=lambda it: it.seconds)


def reading(name: str, rules: Path, data: Path) -> tuple[str, Run]:
    """Also notes how long Python takes to parse the file."""
    gc.disable()
    start, text = time.perf_counter(), data.read_text()
    _ = list(map(json.loads, text.splitlines()) if text[0] in "[{" else csv.reader(text.splitlines()))
    PARSING[f"check {name}"] = time.perf_counter() - start
    gc.enable()
    return f"check {name}", run("lensrc", "check", rules)


def jobs(folder: Path, size: int) -> Iterator[tuple[str, Run]]:
    scenes = synthetic.scenes(size, RNG)
    for name in ["vrd", "visual_genome", "gqa", "open_images", "coco", "jsonl"]:
        rules = synthetic.write_scenes(folder, scenes, name)
        yield reading(name, rules, folder / f"scenes.{name}")
    yield from classifier_jobs("scenes", rules, folder / "scenes.jsonl")
    yield reading("arff", synthetic.write_table(folder, size, RNG, "arff"), folder / "table.arff")
    rules = synthetic.write_table(folder, size, RNG)
    yield reading("csv", rules, folder / "table.csv")
    yield from classifier_jobs("table", rules, folder / "table.csv")
    rules = synthetic.write_text(folder, size, RNG)
    yield "check text", run("lensrc", "check", rules)
    yield "train text", run("lensrc", "train", "--rules", rules, "--out", folder / "text", "--overwrite")
    yield "predict text", run("lensrc", "predict", "--model", folder / "text", folder / "text.jsonl")
    yield "check rules", run("lensrc", "check", synthetic.write_hierarchy(folder, size, RNG))
    compiled = run("lensrc", "compile", synthetic.write_clauses(folder, size, RNG), "--json")
    print(f"{size} variables compile to {compiled.json['edges']} edges", flush=True)
    yield "compile", compiled
    formulas = run("lensrc", "formulas", "--count", size // 2, "--seed", RNG.integers(1 << 30))
    (folder / "formulas.txt").write_text(formulas.output)
    yield "formulas", formulas
    yield "entail", run("lensrc", "entail", folder / "formulas.txt")
    for job in ["exact", "conditioned", "fuzzy", "embedding", "predict"]:
        for name, command in [("Rust", ["library"]), ("Python", [sys.executable, __file__, "--library"])]:
            turns = [common.run(*command, job, folder) for _ in range(3)]
            yield f"{name}: {job}", Run("", min(float(turn.output) for turn in turns), turns[0].megabytes)


def classifier_jobs(kind: str, rules: Path, data: Path) -> Iterator[tuple[str, Run]]:
    model = ["--model", rules.parent / kind, data]
    for logic in ["none", "exact", "conditioned", "fuzzy", "embedding"]:
        options = ["--logic", logic, "--epochs", 2, "--out", model[1], "--overwrite"]
        yield f"train {kind}, {logic}", run("lensrc", "train", "--rules", rules, *options)
    for command in [
        ["predict", *model],
        ["eval", *model],
        ["explain", *model, "--example", 0],
        ["audit", rules],
        ["mine", rules],
    ]:
        yield f"{command[0]} {kind}", run("lensrc", *command)


def library_job(job: str, folder: Path) -> float:
    """The seconds to ground every scene and pass over them once, 128 at a time."""
    records = [json.loads(line) for line in (folder / "scenes.jsonl").read_text().splitlines()]
    logits = RNG.normal(size=(128 * 20, len(synthetic.PREDICATES))).astype(np.float32)
    gc.freeze()  # Or the collector would scan the parsed input again and again.
    start, rules = time.perf_counter(), lensr.Rules(folder / "jsonl.lensr")
    grounded = rules.ground_all(
        lensr.Scene(
            [o["class"] for o in it["objects"]],
            [o["box"] for o in it["objects"]],
            sorted({(a, b) for a, _, b in it["relations"]}),
        )
        for it in records
    )
    loss = None if job == "predict" else lensr.Loss(rules, job, examples=grounded)  # type: ignore[arg-type]
    for first in range(0, len(grounded), 128):
        batch = grounded[first : first + 128]
        own = logits[: sum(len(scene.pairs) for scene in batch)]
        _ = loss(own, batch, own.argmax(1) if job == "conditioned" else None) if loss else rules.predict(own, batch)
    return time.perf_counter() - start


def sizes() -> None:
    runs: dict[str, list[Run]] = {}
    for size in [USUAL // 10, USUAL, 10 * USUAL]:
        with tempfile.TemporaryDirectory() as folder:
            for name, done in jobs(Path(folder), size):
                runs.setdefault(name, []).append(Run("", done.seconds, done.megabytes))
    rows = [["seconds / MB", f"{USUAL // 10}", f"{USUAL}", f"{10 * USUAL}", "time", "memory", "peer"]]
    for name, (*_, usual, large) in runs.items():
        growth = [f"{large.seconds / usual.seconds:.1f}x", f"{large.megabytes / usual.megabytes:.1f}x"]
        peer = f"{PARSING[name] / large.seconds:.1f}" if name in PARSING else ""
        rows.append([name, *(f"{it.seconds:.3f} / {it.megabytes:.0f}" for it in runs[name]), *growth, peer])
    print_table(rows)


def trained(name: str, rules: Path, *options: object) -> Run:
    done = run("lensrc", "train", "--rules", rules, "--json", *options)
    stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in done.json["seconds"].items())
    print(f"{name}: {done.seconds:.1f} s ({stages}), {done.megabytes:.0f} MB", flush=True)
    return done


def genome() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rules = synthetic.write_scenes(Path(folder), synthetic.scenes(100_000, RNG))
        for logic in ["embedding", "exact"]:
            trained(f"100,000 scenes, one epoch of {logic}", rules, "--epochs", 1, "--logic", logic)


def crowded() -> None:
    with tempfile.TemporaryDirectory() as folder:
        synthetic.write_lines(Path(folder, "scenes.jsonl"), synthetic.crowded(100, RNG))
        Path(folder, "rules.lensr").write_text(synthetic.CROWDED_RULES)
        report = trained("100 crowded scenes, 5 epochs of fuzzy", Path(folder, "rules.lensr"), "--epochs", 5).json
        broken = [report["metrics"][side]["violations"] for side in ["bare", "ruled"]]
        print(f"local search on {report['inexact']} held-out scenes takes violations from {broken[0]} to {broken[1]}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--library"]:
        print(library_job(sys.argv[2], Path(sys.argv[3])))
    else:
        executables()
        for section in [sizes, genome, crowded]:
            if section.__name__ in sys.argv or len(sys.argv) == 1:
                section()
