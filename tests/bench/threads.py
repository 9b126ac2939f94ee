"""What a second thread adds to training on VRD. It needs two idle cores.

    LENSR_DATA=... python tests/bench/threads.py

A virtual machine's cores may share a cache one second and not the next, so turns are grouped by how long a
cache line takes between them, just before and just after the run on two threads.
"""

from statistics import median
from typing import Any

from common import ROOT, print_table, real_data, run

TURNS, NEAR_NANOSECONDS = 30, 100


def seconds(threads: int) -> Any:
    options = f"--json --threads {threads} --epochs 10 --set train.validation=0".split()
    done = run("lensrc", "train", "--rules", ROOT / "examples/vrd.lensr", "--data", real_data("vrd"), *options)
    return done.json["seconds"]


def main() -> None:
    groups: dict[str, list[tuple[Any, Any]]] = {"all": [], "near": [], "mixed": [], "far": []}
    for _ in range(TURNS):
        one, before, two, after = seconds(1), run("cores").json, seconds(2), run("cores").json
        for group in ["all", ["far", "mixed", "near"][(before < NEAR_NANOSECONDS) + (after < NEAR_NANOSECONDS)]]:
            groups[group].append((one, two))
    rows = [["two threads against one: median (range)", "turns", "embedder", "target"]]
    for name, turns in groups.items():
        ratios = [[one[stage] / two[stage] for one, two in turns] for stage in ["embedder", "train"] if turns]
        cells = [f"{median(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in ratios]
        rows.append([name, str(len(turns)), *(cells or ["", ""])])
    print_table(rows)


if __name__ == "__main__":
    main()
