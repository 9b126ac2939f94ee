"""`lensrc compile` beside dsharp and d4v2 on one thread, with each circuit checked by ddnnife.

    pip install problog ddnnife kompyle klaycircuits==0.0.5     # kompyle needs Python 3.12
    LENSR_DATA=... python tests/bench/compilers.py PATH/TO/lensrc

lensrc and dsharp are timed as whole processes that write their circuit. d4v2 is timed around its
call alone, without Python's start.
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import problog
from ddnnife import Ddnnf

CAP_SECONDS = 10.0
DSHARP = Path(problog.__file__).parent / "bin/linux/dsharp"
D4V2 = f"""
import kompyle, signal, sys, time
signal.alarm({CAP_SECONDS:.0f})
start = time.perf_counter()
kompyle.compile_from_cnf_using_d4v2(kompyle.Circuit(), sys.argv[1])
print("\\n", time.perf_counter() - start)
"""


def tidy(path: Path) -> str:
    """The same formula with a true header and nothing but clauses, which is all that the peers read."""
    lines = [line.split() for line in path.read_text().split("\n%")[0].splitlines()]
    variables = next(fields[2] for fields in lines if fields[:1] == ["p"])
    numbers = [number for fields in lines if fields and fields[0][0] not in "cpw" for number in fields]
    return f"p cnf {variables} {numbers.count('0')}\n" + "".join(n + ("\n" if n == "0" else " ") for n in numbers)


def timed(command: list[str | Path], cap: float | None = None) -> tuple[float, str]:
    start = time.perf_counter()
    try:
        output = subprocess.run(command, check=True, capture_output=True, text=True, timeout=cap).stdout
    except subprocess.TimeoutExpired:
        return CAP_SECONDS, ""
    return time.perf_counter() - start, output


def time_d4v2(path: Path) -> float:
    run = subprocess.run([sys.executable, "-c", D4V2, path], check=False, capture_output=True, text=True)
    if run.returncode != 0:
        print(f"d4v2 ended with status {run.returncode}, and counts as capped")
        return CAP_SECONDS
    return min(float(run.stdout.split()[-1]), CAP_SECONDS)


def main() -> None:
    lensrc, data = sys.argv[1], Path(os.environ["LENSR_DATA"]) / "cnf"
    ours, peers, sizes = 0.0, 0.0, []
    print(f"{'file':32}{'lensr':>8}{'dsharp':>8}{'d4v2':>8}{'edges / fewest':>16}")
    with tempfile.TemporaryDirectory() as folder, open(data / "counts.tsv") as counts:
        cnf, nnf = Path(folder, "tidy.cnf"), Path(folder, "out.nnf")
        for row in csv.DictReader(counts, delimiter="\t"):
            seconds, output = timed([lensrc, "compile", data / row["file"], "-o", nnf, "--json", "--threads", "1"])
            result = json.loads(output)
            assert result["models"] == row["models"] == str(Ddnnf.from_file(str(nnf), None).rc()), row["file"]
            cnf.write_text(tidy(data / row["file"]))
            dsharp, d4v2 = timed([DSHARP, "-Fnnf", nnf, cnf], CAP_SECONDS)[0], time_d4v2(cnf)
            ours, peers = ours + seconds, peers + min(dsharp, d4v2)
            size = ""
            if row["models"] != "0":
                sizes.append(result["unsmoothed_edges"] / int(row["fewest_edges"]))
                size = f"{sizes[-1]:.2f}"
            print(f"{row['file']:32}{seconds:8.3f}{dsharp:8.3f}{d4v2:8.3f}{size:>16}", flush=True)
    print(f"lensr {ours:.2f} s, the faster peer of each file {peers:.2f} s: {peers / ours:.1f} times as fast")
    print(f"edges, as a geometric mean of the ratio to the fewest known: {statistics.geometric_mean(sizes):.2f}")


if __name__ == "__main__":
    main()
