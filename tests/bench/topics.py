"""Topic models: speed beside tomotopy, and the figures of docs/results.md.

    pip install tomotopy
    LENSR_DATA=... python tests/bench/topics.py PATH/TO/lensrc [speed] [rules] [labels] [folds]

Memory is measured by GNU time.
"""

import gzip
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomotopy

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ["LENSR_DATA"]).resolve() / "text"
SWEEPS = 200


def train(rules: Path, *settings: str, data: Path = DATA, threads: int = 2) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        command = ["time", "-f", "%M", sys.argv[1], "train", "--rules", str(rules), "--data", str(data), "--out", out]
        command += ["--json", "--threads", str(threads), *(f"--set={setting}" for setting in settings)]
        run = subprocess.run(command, check=True, capture_output=True, text=True)
    return {**json.loads(run.stdout), "megabytes": int(run.stderr.split()[-1]) / 1024}


def example(name: str) -> Path:
    return ROOT / f"examples/{name}.lensr"


def spread(values: Iterable[float], places: int) -> str:
    listed = list(values)
    return f"{statistics.mean(listed):,.{places}f} ± {statistics.stdev(listed):,.{places}f}"


def tokenise() -> list[list[str]]:
    stop = set((ROOT / "src/data/text/stop_words.txt").read_text().split())
    with gzip.open(DATA / "pol.jsonl.gz", "rt") as lines:
        documents = [re.findall("[a-z]{2,}", json.loads(line)["text"].lower()) for line in lines]
    counts = Counter(word for document in documents for word in document)
    return [[word for word in document if counts[word] >= 5 and word not in stop] for document in documents]


def write_logiclda(base: Path, documents: list[list[str]], topics: int) -> None:
    """This format hands lensr exactly the tokens that tomotopy gets."""
    words = {word: index for index, word in enumerate(sorted({word for each in documents for word in each}))}
    files = {
        "vocab": "\n".join(words),
        "words": " ".join(str(words[word]) for each in documents for word in each),
        "docs": " ".join(str(index) for index, each in enumerate(documents) for _ in each),
        "alpha": f"{50 / topics} " * topics,
        "beta": ("0.01 " * len(words) + "\n") * topics,
        "rules": "",
    }
    for extension, text in files.items():
        base.with_suffix(f".{extension}").write_text(text)


def race(folder: Path, documents: list[list[str]], topics: int, threads: int) -> tuple[float, float, float, float]:
    """The seconds that lensr and tomotopy take, and then their log-likelihoods."""
    ours = train(folder / "pol.rules", f"model.sweeps={SWEEPS}", data=folder, threads=threads)
    model = tomotopy.LDAModel(k=topics, alpha=50 / topics, eta=0.01, seed=0)
    model.optim_interval = 0
    for document in documents:
        model.add_doc(document)
    start = time.perf_counter()
    model.train(SWEEPS, workers=threads)
    return ours["seconds"]["train"], time.perf_counter() - start, ours["log_likelihood"], model.ll_per_word


def speed() -> None:
    documents = tokenise()
    work = sum(map(len, documents)) * SWEEPS / 1e6
    print("topics threads   lensr M/s  tomotopy M/s  ratio   ln p a token: lensr  tomotopy")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for topics in (20, 100):
            write_logiclda(folder / "pol", documents, topics)
            for threads in (1, 2):
                runs = [race(folder, documents, topics, threads) for _ in range(3)]
                medians = [statistics.median(column) for column in zip(*runs, strict=True)]
                own, theirs = work / medians[0], work / medians[1]
                likelihoods = f"{medians[2]:22.4f}{medians[3]:10.4f}"
                print(f"{topics:6}{threads:8}{own:12.1f}{theirs:14.1f}{own / theirs:7.2f}{likelihoods}", flush=True)
        seconds = []
        for copies in (1, 10):
            write_logiclda(folder / "pol", documents * copies, 20)
            seconds.append(train(folder / "pol.rules", "model.sweeps=100", data=folder)["seconds"]["train"])
        print(f"ten times the corpus takes {seconds[1] / seconds[0]:.1f} times as long")


def rules() -> None:
    with tempfile.TemporaryDirectory() as name:
        plain = Path(name, "plain.lensr")
        plain.write_text(re.sub(r"rule apart.*?;", "", example("pol").read_text(), flags=re.DOTALL))
        for threads in (1, 2):
            runs = [train(path, threads=threads) for _ in range(3) for path in (plain, example("pol"))]
            free, ruled = (statistics.median(run["seconds"]["train"] for run in runs[at::2]) for at in (0, 1))
            print(f"Pol on {threads} threads: {free:.2f} s, {ruled:.2f} s with the rule; {runs[1]['megabytes']:.0f} MB")

        # A weight this small changes nothing, but the violations are still counted.
        seeds_alone = Path(name, "seeds.lensr")
        seeds_alone.write_text(example("bbc-sentences").read_text().replace("weight 1:", "weight 1e-12:"))
        for method in ("gibbs", "ascent"):
            for title, path in (("seeds alone", seeds_alone), ("all rules", example("bbc-sentences"))):
                run = train(path, f"model.inference={method}")
                broken = sum(rule["ruled"] for rule in run["rules"][-2:])
                accuracy = run["metrics"]["ruled"]["label_accuracy"]
                shares = " ".join(f"{topic['name']} {topic['share']:.1%}" for topic in run["topics"])
                print(f"BBC, {method}, {title}: {broken:,.0f} sentence violations, accuracy {accuracy:.3f}; {shares}")


def labels() -> None:
    runs = [train(example("comp"), f"train.seed={seed}")["metrics"] for seed in range(5)]
    baselines = {name: scores["label_accuracy"] for name, scores in runs[0]["baselines"].items()}
    print(f"Comp: accuracy {spread((run['ruled']['label_accuracy'] for run in runs), 3)}; {baselines}")


def folds() -> None:
    shared = ["train.validation=0.2", "model.sweeps=100", "model.rounds=10", "model.instances=300000"]
    # M+L starts from plain LDA, so with no rounds it is that, with the rules still counted in Q.
    methods = {"LDA": ["model.inference=walksat", "model.rounds=0"], "Mir": ["model.inference=mir"]}
    methods |= {"M+L": ["model.inference=walksat"], "lifted Gibbs": [], "ascent": ["model.inference=ascent"]}
    print("Five folds: held-out Q, perplexity")
    for name in ("pol", "comp", "bbc-sentences"):
        for method, settings in methods.items():
            runs = [train(example(name), *shared, *settings, f"model.fold={fold}") for fold in range(5)]
            scores = [run["metrics"]["ruled"] for run in runs]
            q, perplexity = (spread((each[key] for each in scores), 0) for key in ("held_out_q", "perplexity"))
            print(f"{name:16}{method:14}{q:>26}{perplexity:>16}", flush=True)


if __name__ == "__main__":
    for section in (speed, rules, labels, folds):
        if section.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            section()
