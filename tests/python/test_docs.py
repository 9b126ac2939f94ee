"""Runs the examples of each page, in order, in an empty folder. Those in Rust are doctests."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# What builds or installs is run by .ci/run or tests/install, and the editors' set-up by their own tests.
ELSEWHERE = ("cargo install", "cargo build", "cargo test", "cd editors/", "npm ", "code ")
EXAMPLES = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).absolute() / "release/examples"


def commands(block):
    """`cargo run` becomes the program that `cargo test --release` built."""
    block = re.sub(r"cargo run --release --example (\w+)( --)?", rf"{EXAMPLES}/\1", block)
    lines = block.replace("cargo run --release --", "lensrc").splitlines()
    return "\n".join(line for line in lines if not line.startswith(ELSEWHERE))


def whole_program(block):
    """A block may leave out its `data`, or the entities that its arguments name."""
    if re.search(r"^data ", block, re.MULTILINE):
        return block
    if "(Object" in block:
        return 'data scenes { train: "train.jsonl", test: "test.jsonl" }\n' + block
    entities = set(re.findall(r"\w: ([A-Z]\w*)[,)]", block)) - set(re.findall(r"(?:entity|sort) (\w+)", block))
    return "".join(f"entity {name};\n" for name in sorted(entities)) + block


def rounded_lines(text):
    """Pages show probabilities to two places."""
    return [json.loads(line, parse_float=lambda number: round(float(number), 2)) for line in text.splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    text = page.read_text()
    assert not re.search(r"\n\n    \S", FENCE.sub("", text)), "an indented example would not be run"
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    blocks = FENCE.findall(text)
    # What the block before gave: a shell's output, or the file of a program about records.
    printed = records = None
    for number, (language, block) in enumerate(blocks):
        printed_before, records_before, printed, records = printed, records, None, None
        if language == "sh":
            printed = run("sh", "-ec", commands(block))
        elif language == "lensr":
            program, rules = whole_program(block), f"p{number}/rules.lensr"
            if re.search(r"^(entity|data records) ", program, re.MULTILINE):
                records = tmp_path / rules
                records.parent.mkdir()
                records.write_text(program)
                run("lensrc", "check", rules)
            else:
                run("lensrc", "init", f"p{number}", "--template", "text" if "data text" in block else "scenes")
                (tmp_path / rules).write_text(program)
                run("lensrc", "train", "--rules", rules)
        elif language == "json" and block.startswith('{"example":'):
            answers = rounded_lines(block)
            # One that follows no command only shows the format.
            if printed_before is not None:
                assert answers == rounded_lines(printed_before)
        elif language == "json" and records_before:
            data = records_before.with_name("train.jsonl")
            data.write_text(block)
            assert json.loads(run("lensrc", "check", records_before, "--json")) == {"diagnostics": []}
            if '"scores"' in block:
                run("lensrc", "apply", records_before, data)
        elif language == "json":
            (tmp_path / "train.jsonl").write_text(block)
            (tmp_path / "r.lensr").write_text('data scenes { train: "train.jsonl" }')
            run("lensrc", "check", "r.lensr")
        else:
            assert language in ["python", "rust", "text", "toml", "lua"]
    # From a file, since `torch.compile` and `jax.jit` may look up a function's source.
    (tmp_path / "page.py").write_text("\n".join(block for language, block in blocks if language == "python"))
    run(sys.executable, "page.py")
