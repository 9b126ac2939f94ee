"""Synthetic inputs of any size, in each format that lensr reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np

CLASSES, PREDICATES = [f"c{at}" for at in range(150)], [f"p{at}" for at in range(50)]

# The shapes of examples/vrd.lensr.
SCENE_RULES = f"""
use std::scene;
use std::spatial::{{touches, higher, lower, leftward, rightward}};
predict relation(Object, Object): one of Predicate;
set Animate = {{ {", ".join(CLASSES[:10])} }};
set Vehicle = {{ {", ".join(CLASSES[10:25])} }};
set Clothing = {{ {", ".join(CLASSES[25:45])} }};
rule contact weight 3: forall a, b: relation(a, b) is {{ {", ".join(PREDICATES[:15])} }} -> touches(a, b);
rule over weight 3: forall a, b: relation(a, b) is {{ {", ".join(PREDICATES[12:20])} }} -> higher(a, b);
rule under weight 3: forall a, b: relation(a, b) is {{ {", ".join(PREDICATES[20:25])} }} -> lower(a, b);
rule left weight 3: forall a, b: p25(a, b) -> leftward(a, b);
rule right weight 3: forall a, b: p26(a, b) -> rightward(a, b);
rule taller weight 3: forall a, b: p27(a, b) -> a.top < b.top;
rule wearing weight 3: forall a, b: p0(a, b) -> a is Animate and b is Clothing;
rule acting weight 3: forall a, b: relation(a, b) is {{ {", ".join(PREDICATES[30:45])} }} -> a is Animate;
rule parking weight 3: forall a, b: relation(a, b) is {{ p45, p46, p47 }} -> a is Vehicle;
rule riding weight 3: forall a, b: relation(a, b) is {{ p30, p31 }} -> b is Vehicle;
rule far weight 3: forall a, b: relation(a, b) is {{ p25, p26, p28, p29 }} -> not (a is c50 or b is c50);
rule worn weight 3: forall p in {{ c0 }}, x in Clothing: touches(p, x) -> relation(p, x) is {{ p0, p1, p2 }};
rule one_wearer weight 2: forall x in Clothing: count(p: p0(p, x)) <= 1;
rule above_is_one_way: scene::asymmetric(p16);
rule behind_is_one_way weight 3: scene::asymmetric(p28);
model classifier: mlp for relation {{ hidden: [512] }}
"""

CROWDED_RULES = """
use std::scene;
data scenes { train: "scenes.jsonl", pairs: all }
predict relation(Object, Object): one of Predicate;
rule chains: scene::transitive(p0);
rule one_way: scene::asymmetric(p0);
model classifier: mlp for relation { hidden: [64] }
train { logic: fuzzy, logic_weight: 0.0001, batch: 4 }
"""

Scene = dict[str, Any]


def scenes(count: int, rng: np.random.Generator, objects: int = 35, relations: int = 20) -> list[Scene]:
    """Classes have a long tail, and a relation depends on its classes and boxes."""

    def scene(number: int) -> Scene:
        classes = (len(CLASSES) * rng.random(objects) ** 2).astype(int)
        corners = rng.integers(0, 600, (objects, 2))
        boxes = np.hstack([corners, corners + rng.integers(10, 300, (objects, 2))])
        a, b = rng.integers(0, objects, (2, relations))
        predicates = (classes[a] + 3 * classes[b] + (boxes[a, 1] < boxes[b, 1])) % len(PREDICATES)
        return {
            "id": str(number),
            "objects": [
                {"class": CLASSES[kind], "box": box} for kind, box in zip(classes, boxes.tolist(), strict=True)
            ],
            "relations": [[s, PREDICATES[p], o] for s, p, o in zip(a.tolist(), predicates, b.tolist(), strict=True)],
        }

    return [scene(number) for number in range(count)]


def crowded(count: int, rng: np.random.Generator) -> list[Scene]:
    """Twenty objects, with a relation from each to those well to its right."""
    found = scenes(count, rng, 20, 0)
    for scene in found:
        lefts = list(enumerate(it["box"][0] for it in scene["objects"]))
        scene["relations"] = [[a, "p0", b] for a, first in lefts for b, second in lefts if first + 200 < second]
    return found


def write_lines(path: Path, records: list[Any]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_scenes(folder: Path, all_scenes: list[Scene], name: str = "jsonl") -> Path:
    """Writes them in the format `name`, and returns the rule file."""
    path = folder / f"scenes.{name}"
    for file, names in [("classes", CLASSES), ("predicates", PREDICATES)]:
        (folder / f"{file}.json").write_text(json.dumps(names))
    if name == "jsonl":
        write_lines(path, all_scenes)
    else:
        path.write_text(
            {"vrd": vrd, "visual_genome": visual_genome, "gqa": gqa, "open_images": open_images, "coco": coco}[name](
                all_scenes
            )
        )
    data = f'data scenes {{ format: {name}, train: "{path.name}", classes: "classes.json", predicates: "predicates.json" }}'
    (folder / f"{name}.lensr").write_text(data + SCENE_RULES)
    return folder / f"{name}.lensr"


def sized(thing: dict[str, Any]) -> dict[str, Any]:
    left, top, right, bottom = thing["box"]
    return {"name": thing["class"], "x": left, "y": top, "w": right - left, "h": bottom - top}


def vrd(all_scenes: list[Scene]) -> str:
    def relations(scene: Scene) -> list[dict[str, Any]]:
        ends = [
            {"category": int(it["class"][1:]), "bbox": [it["box"][at] for at in (1, 3, 0, 2)]}
            for it in scene["objects"]
        ]
        return [{"subject": ends[a], "predicate": int(p[1:]), "object": ends[b]} for a, p, b in scene["relations"]]

    return json.dumps({scene["id"]: relations(scene) for scene in all_scenes})


def visual_genome(all_scenes: list[Scene]) -> str:
    def relations(scene: Scene) -> list[dict[str, Any]]:
        ends = [sized(it) | {"object_id": at} for at, it in enumerate(scene["objects"])]
        return [{"subject": ends[a], "predicate": p, "object": ends[b]} for a, p, b in scene["relations"]]

    return json.dumps([{"image_id": int(scene["id"]), "relationships": relations(scene)} for scene in all_scenes])


def gqa(all_scenes: list[Scene]) -> str:
    def objects(scene: Scene) -> dict[str, Any]:
        found: dict[str, Any] = {str(at): sized(it) | {"relations": []} for at, it in enumerate(scene["objects"])}
        for a, predicate, b in scene["relations"]:
            found[str(a)]["relations"].append({"name": predicate, "object": str(b)})
        return found

    return json.dumps({scene["id"]: {"width": 900, "height": 900, "objects": objects(scene)} for scene in all_scenes})


def open_images(all_scenes: list[Scene]) -> str:
    lines = ["ImageID,LabelName1,LabelName2,XMin1,XMax1,YMin1,YMax1,XMin2,XMax2,YMin2,YMax2,RelationshipLabel"]
    for scene in all_scenes:
        for a, predicate, b in scene["relations"]:
            ends = [scene["objects"][a], scene["objects"][b]]
            edges = [str(it["box"][at] / 1000) for it in ends for at in (0, 2, 1, 3)]
            lines.append(",".join([scene["id"], *(it["class"] for it in ends), *edges, predicate]))
    return "\n".join(lines)


def coco(all_scenes: list[Scene]) -> str:
    found = [
        {"image_id": int(scene["id"]), "category_id": int(it["class"][1:]), "bbox": list(sized(it).values())[1:]}
        for scene in all_scenes
        for it in scene["objects"]
    ]
    images = [{"id": int(scene["id"]), "file_name": scene["id"]} for scene in all_scenes]
    return json.dumps(
        {
            "images": images,
            "annotations": found,
            "categories": [{"id": at, "name": it} for at, it in enumerate(CLASSES)],
        }
    )


def write_table(folder: Path, rows: int, rng: np.random.Generator, name: str = "csv", labels: int = 30) -> Path:
    """Forty numbers, and labels that form a binary tree."""
    numbers = rng.normal(size=(rows, 40)).round(3)
    flags = numbers @ rng.normal(size=(40, labels)) > 0
    for label in range(1, labels):
        flags[:, label] &= flags[:, (label - 1) // 2]
    columns = [*(f"x{at}" for at in range(40)), *(f"y{at}" for at in range(labels))]
    header = (
        ",".join(columns)
        if name == "csv"
        else "@relation t\n" + "".join(f"@attribute {it} numeric\n" for it in columns) + "@data"
    )
    np.savetxt(folder / f"table.{name}", np.hstack([numbers, flags]), "%g", ",", header=header, comments="")
    rules = "".join(f"rule r{label}: y{label} -> y{(label - 1) // 2};\n" for label in range(1, labels))
    declarations = f"predict tags: any of {{ {', '.join(columns[40:])} }}; model m: mlp for tags {{}}"
    (folder / f"{name}.lensr").write_text(f'data table {{ train: "table.{name}" }} {declarations}\n{rules}')
    return folder / f"{name}.lensr"


def write_text(folder: Path, documents: int, rng: np.random.Generator) -> Path:
    def word(number: int) -> str:
        return "w" + "".join(chr(97 + int(digit)) for digit in str(number))

    def document() -> dict[str, str]:
        words = (rng.choice(rng.integers(0, 20, 3), (12, 12)) * 250 + 250 * rng.random((12, 12)) ** 2).astype(int)
        return {"text": " ".join(" ".join(map(word, sentence)).capitalize() + "." for sentence in words)}

    write_lines(folder / "text.jsonl", [document() for _ in range(documents)])
    (folder / "text.lensr").write_text(f"""use std::topics; data text {{ train: "text.jsonl", min_count: 1 }}
        sort Topic = {{ 0..20 }}; predict topic(Token): one of Topic; model m: lda for topic {{ sweeps: 100 }}
        rule seeded weight 3: topics::seed({{ {word(0)}, {word(1)} }}, {{ 0 }});""")
    return folder / "text.lensr"


def write_hierarchy(folder: Path, labels: int, rng: np.random.Generator) -> Path:
    """A hard rule for each label, which implies an earlier one."""
    rules = "".join(f"rule r{label}: y({label}) -> y({rng.integers(label)});\n" for label in range(1, labels))
    (folder / "hierarchy.lensr").write_text(f"sort Label = {{ 0..{labels} }}; predict y(Label): bool;\n{rules}")
    return folder / "hierarchy.lensr"


def write_clauses(folder: Path, variables: int, rng: np.random.Generator) -> Path:
    """Each clause joins near neighbours, so that the circuit grows in step with the formula."""
    clauses = [(first + rng.choice(10, 3, replace=False)) * rng.choice([-1, 1], 3) for first in range(1, variables - 8)]
    (folder / "f.cnf").write_text(
        f"p cnf {variables} {len(clauses)}\n" + "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses)
    )
    return folder / "f.cnf"
