//! Programs about records: their files, their joins and the tools that read them.

use std::sync::Arc;

use lensr::base::diagnostic::{Result, render};
use lensr::data::{Example, SortId};
use lensr::dataset::records::{Record, RecordReader, labels, scores};
use lensr::engine::{Division, Engine};
use lensr::ground::{Grounder, Layout};
use lensr::lang::program::{PredictId, Program};
use lensr::project::check;
use serde_json::{Value, json};

use crate::support::{Folder, assert_mentions, repository, request};

const TAGS: &str = include_str!("../../examples/tags.lensr");
const MENTIONS: &str = include_str!("../../examples/mentions.lensr");
const ROADS: &str = "entity Node;
given start(Node): bool;
given road(Node, Node): bool;
given note(Node): text;
given closed(Node): bool;
predict used(a: Node, b: Node) where road(a, b): bool;
rule leaves: forall a: start(a) -> count(b: used(a, b)) == 1;";

fn program(source: &str) -> Program {
    let project = Folder::with(&[("rules.lensr", source)]).project(&[]);
    assert!(project.warnings.is_empty(), "{}", render(&project.warnings, false));
    project.program
}

fn read(program: &Program, record: Value) -> Result<(Record, Layout)> {
    let record = RecordReader::new(program).record(&record, 7)?;
    let layout = Layout::new(program, &record)?;
    Ok((record, layout))
}

/// The number of instances of each rule, and whether the evidence alone breaks it.
fn instances(source: &str, record: Value) -> Vec<(usize, bool)> {
    let program = program(source);
    let grounding = Grounder::new(&program).ground(&read(&program, record).unwrap().0).unwrap();
    let count = |id| grounding.instances.iter().filter(|it| it.rule == id).count();
    program.rule_ids().map(|id| (count(id), grounding.refutations.iter().any(|it| it.rule == id))).collect()
}

#[test]
fn the_cache_forgets_only_what_is_neither_used_nor_held() {
    let source = "given size: number; predict big: bool; rule r: size > 0 -> big;";
    let engine = Engine::new(program(source));
    let ground =
        |size: u32| engine.ground(&engine.record_reader().record(&json!({ "size": size }), 0).unwrap()).unwrap();
    let [forgotten, used] = [0, 1].map(|size| Arc::downgrade(&ground(size)));
    let held = engine.entry(&ground(2), Division::EXACT);
    for size in 3..10_000 {
        ground(size);
        ground(1);
    }
    assert_eq!((forgotten.strong_count(), used.strong_count()), (0, 1));
    let again = engine.entry(&ground(2), Division::EXACT);
    assert!(!Arc::ptr_eq(&held, &again) && Arc::ptr_eq(&held.placements[0].part, &again.placements[0].part));
}

#[test]
fn the_examples_check_without_data() {
    for name in ["examples/tags.lensr", "examples/mentions.lensr"] {
        assert_eq!(render(&check(&request(&repository(name), &[])), false), "");
    }
}

#[test]
fn any_list_counts_the_entities() {
    let tags = program(TAGS);
    let row = [0.0; 9];
    for record in [
        json!({ "Token": 2 }),
        json!({ "Token": 2.0, "tag": ["no such tag"] }),
        json!({ "tag": ["O", null] }),
        json!({ "scores": { "tag": [row, row] } }),
        json!({ "scores": { "tag": ([row, row].concat()) } }),
    ] {
        assert_eq!(read(&tags, record).unwrap().1.shape(PredictId(0)), [2]);
    }
    let square = program("entity A; predict near(A, A): bool;");
    for near in
        [json!([1, 2, 3, 4]), json!([[1, 2], [3, 4]]), json!([[1], [2], [3], [4]]), json!([[[1], [2]], [[3], [4]]])]
    {
        let (record, layout) = read(&square, json!({ "scores": { "near": near } })).unwrap();
        assert_eq!(layout.shape(PredictId(0)), [2, 2]);
        assert_eq!(scores(&square, &record, &layout).unwrap(), [1.0, 2.0, 3.0, 4.0]);
    }
    let reader = RecordReader::new(&tags);
    assert_eq!(reader.record_with_counts(&json!({}), 0, &[(SortId(0), 5)]).unwrap().entity_count(SortId(0)), 5);
    assert!(reader.record_with_counts(&json!({ "Token": 4 }), 0, &[(SortId(0), 5)]).is_err());
}

#[test]
fn a_bad_record_is_named_with_its_key_and_cause() {
    let roads = program(ROADS);
    for (record, parts) in [
        (json!([1]), ["record 7", "not an object"]),
        (json!({ "id": "a", "start": [true], "roads": [] }), ["record `a`: it has no key `road`", "it has `roads`"]),
        (json!({ "start": null, "road": [] }), ["how many of `Node`", "\"Node\": 3"]),
        (json!({ "start": [true], "road": [], "note": ["", ""] }), ["`start` shows 1", "`note` shows 2"]),
        (json!({ "start": [true, 2], "road": [] }), ["`start[1]` is `2`", "a probability"]),
        (json!({ "start": [true], "road": [[0, 1]] }), ["`road[0]`", "of which there are 1"]),
        (json!({ "start": [true], "road": [[0]] }), ["`road[0]`", "a tuple `[Node, Node]`"]),
        (json!({ "start": [true], "road": [[0, 0, 0.5]] }), ["`road[0]`", "`where`"]),
        (json!({ "start": [true], "road": [[0, 0], [0, 0, false]] }), ["`road`", "[0, 0] twice"]),
        (json!({ "start": null, "road": [], "Node": -1 }), ["`Node` is `-1`", "a count"]),
        (json!({ "start": null, "road": [], "Node": 1e30 }), ["`Node`", "the limit is 10000000"]),
    ] {
        assert_mentions(&read(&roads, record).unwrap_err().to_string(), &parts);
    }
}

#[test]
fn labels_and_scores_follow_the_terms_that_exist() {
    let mentions = program(MENTIONS);
    let kinds = [[0.0; 4]; 2];
    let with = |link: Value, rows: Value| {
        read(&mentions, json!({ "kind": ["Peop", null], "link": link, "scores": { "kind": kinds, "link": rows } }))
            .unwrap()
    };
    let (record, layout) = with(json!([[1, 0, "Kill"]]), json!([[[0, 1, 2, 3, 4, 5]], [[6, 7, 8, 9, 10, "-inf"]]]));
    let link = PredictId(1);
    assert_eq!(mentions.term_name(link, &layout.arguments(link, 1)), "link(1, 0)");
    assert!(layout.is_dense(PredictId(0)) && !layout.is_dense(link));
    let found: Vec<_> = labels(&mentions, &record, &layout).unwrap().iter().map(|&(at, value)| (at.0, value)).collect();
    assert_eq!(found, [(0, 0), (2, 0), (3, 2)]);
    assert_eq!(scores(&mentions, &record, &layout).unwrap()[18..], [10.0, f64::NEG_INFINITY]);

    for (link, part) in [
        (json!([[0, 1, "Kil"]]), "did you mean `Kill`?"),
        (json!([[0, 0, "Kill"]]), "`link(0, 0)` has a label, but the `where`"),
        (json!([[0, 1, "Kill"], [0, 1, "none"]]), "two different labels"),
    ] {
        let (record, layout) = with(link, Value::Null);
        assert_mentions(&labels(&mentions, &record, &layout).unwrap_err().to_string(), &[part]);
    }
    for (rows, part) in [
        (json!(vec![[0, 0]; 6]), "have the shape [6, 2], but it has 2 terms of 6 numbers each"),
        (json!([[0, 0, 0, 0, 0, 0], 0, 0, 0, 0, 0, 0]), "mix numbers and lists"),
        (json!(["0.5"]), "not a number"),
    ] {
        let (record, layout) = with(Value::Null, rows);
        assert_mentions(&scores(&mentions, &record, &layout).unwrap_err().to_string(), &[part]);
    }
}

#[test]
fn a_file_may_be_as_python_writes_it() {
    let program =
        program("entity A; given size(A): number; predict big(A): bool; rule r: forall a: size(a) > 1 -> big(a);");
    let good = "{\"id\": \"NaN \\\" NaN\", \"size\": [NaN], \"scores\": {\"big\": [-Infinity]}}\r\n\n{\"size\": []}\n";
    let folder = Folder::with(&[("good.jsonl", good), ("bad.jsonl", &format!("{good}{{\"size\": [1,]}}"))]);
    let reader = RecordReader::new(&program);
    let records = reader.file(&folder.path("good.jsonl")).unwrap();
    assert_eq!(records.iter().map(Record::written_id).collect::<Vec<_>>(), [json!("NaN \" NaN"), json!(1)]);
    assert!(program.rules[0].reads_empty_cell(&records[0]));
    let layout = Layout::new(&program, &records[0]).unwrap();
    assert_eq!(scores(&program, &records[0], &layout).unwrap(), [f64::NEG_INFINITY]);
    assert_mentions(&reader.file(&folder.path("bad.jsonl")).unwrap_err().to_string(), &["bad.jsonl`, line 4"]);
}

#[test]
fn a_shape_holds_only_what_the_rules_read() {
    let roads = program(ROADS);
    let shape = |start: f64, end: u32, closed: f64| {
        let record = json!({ "start": [start, 0], "road": [[0, end]], "closed": [closed, 0] });
        let (record, layout) = read(&roads, record).unwrap();
        assert_eq!(layout.uncertain().len(), usize::from(start.fract() != 0.0));
        Grounder::new(&roads).shape(&record).unwrap()
    };
    assert_eq!(shape(1.0, 1, 0.0), shape(1.0, 1, 0.5));
    assert_ne!(shape(1.0, 1, 0.0), shape(1.0, 0, 0.0));
    assert_ne!(shape(0.5, 1, 0.0), shape(0.6, 1, 0.0));
    let tags = program(TAGS);
    assert_eq!(Grounder::new(&tags).shape(&read(&tags, json!({ "tag": ["O", "O"] })).unwrap().0), Some(vec![2]));
}

/// To visit every pair would pass the limit on bindings.
#[test]
fn joins_cost_no_more_than_the_tuples_that_are_listed() {
    const NODES: usize = 5000;
    let source = "entity Node in order;
        given road(Node, Node): bool;
        given length(Node, Node): number;
        given parent(Node): one of Node;
        given near(Node): any of Node;
        predict used(a: Node, b: Node) where road(a, b): bool;
        predict lit(Node): bool;
        rule backward: forall b: lit(b) -> exists a: road(a, b) and lit(a);
        rule either_way: forall n: lit(n) -> exists m: used(n, m) or used(m, n);
        rule next: forall t, s: s == t + 1 and lit(t) -> lit(s);
        rule previous: forall s, t: s == t + 1 and lit(t) -> lit(s);
        rule children: forall p: lit(p) -> exists c: parent(c) == p and lit(c);
        rule short: forall a, b: length(a, b) < 2 -> lit(a) or lit(b);
        rule neighbours: forall a, b: near(b) is a -> lit(a) or lit(b);";
    let next = |node: usize| (node + 1) % NODES;
    let each = |cell: &dyn Fn(usize) -> Value| (0..NODES).map(cell).collect::<Value>();
    let record = json!({
        "road": each(&|node| json!([node, next(node)])),
        "length": each(&|node| json!([node, next(node), 1])),
        "parent": each(&|node| json!(next(node))),
        "near": each(&|node| json!([next(node)])),
    });
    let expected = [NODES, NODES, NODES - 1, NODES - 1, NODES, NODES, NODES];
    assert_eq!(instances(source, record), expected.map(|count| (count, false)));
}

#[test]
fn fields_read_boxes_of_any_entity() {
    let source = "use std::spatial::{area};
        entity Item; entity Page;
        given frame(Item): box; given sheet(Page): box; given margin(Page): box; given on(Item): one of Page;
        predict kept(Item): bool;
        rule large: forall i in Item: area(i) > 5 -> kept(i);
        rule outside: forall i: i.right > margin(i.on).right -> not kept(i);";
    let record = json!({ "frame": [[0, 0, 2, 2], [0, 0, 3, 3], [0, 0, 9, 9], null], "margin": [[0, 0, 5, 5]], "on": [0, 0, 0, 0] });
    assert_eq!(instances(source, record), [(2, false), (1, false)]);
}

#[test]
fn built_ins_yield_to_the_names_of_the_program() {
    let source = "entity entity in order; given first(entity): bool; given index: number;
        predict where(entity): one of { last, box };
        rule own: forall t: first(t) -> last(t);
        rule built_in: forall t: index(t) >= index -> box(t);";
    assert_eq!(instances(source, json!({ "first": [false, true, true, true], "index": 2 })), [(3, false), (2, false)]);
}

#[test]
fn an_argument_outside_its_sort_is_unknown() {
    let source = "sort Place = { 3, 1, 2 }; predict lit(Place): bool; rule spreads: forall i: lit(i) -> lit(i + 1);";
    assert_eq!(instances(source, json!({})), [(2, false)]);
}

#[test]
fn categories_need_no_list_of_values() {
    let source = "entity A; given home(A): category; given work(A): category; predict walks(A): bool;
        rule same: forall a: home(a) == work(a) -> walks(a);
        rule named: forall a: home(a) is old_town -> walks(a);
        rule each: forall k: (exists a: work(a) is k) -> exists a: work(a) is k and walks(a);";
    let record = json!({ "home": ["Old Town", "x", 7, "y", null], "work": ["old_town", "X", 7.0, "y", "y"] });
    assert_eq!(instances(source, record), [(3, false), (1, false), (4, false)]);
}

#[cfg(all(feature = "cli", feature = "neural"))]
#[test]
fn each_command_reads_records_or_says_why_not() {
    let records = r#"{"id": "fork", "start": [true, false, false], "road": [[0, 1], [0, 2]], "used": [[0, 1], [0, 2]]}
        {"id": "lane", "start": [true, false], "road": [[0, 1]], "used": [[0, 1]]}"#;
    let source = format!("data records {{ train: \"train.jsonl\" }}\n{ROADS}");
    let folder = Folder::with(&[("rules.lensr", &source), ("bare.lensr", ROADS), ("train.jsonl", records)]);
    for (arguments, succeeds, part) in [
        ("check rules.lensr", true, "no problems"),
        (
            "audit rules.lensr --html audit.html",
            true,
            "record `fork` of `train.jsonl` (line 1): used(0, 1), used(0, 2)",
        ),
        ("audit rules.lensr --json", true, "\"example\":\"fork\""),
        ("compile rules.lensr --example fork --json", true, "\"2\""),
        ("compile rules.lensr", false, "--example fork"),
        ("compile bare.lensr", false, "data records"),
        ("mine rules.lensr", false, "not from records"),
        ("train --rules rules.lensr", false, "lensrc apply"),
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_lensrc"));
        let output = command.current_dir(folder.path("")).args(arguments.split(' ')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.success(), succeeds, "{arguments}: {text}");
        assert_mentions(&text, &[part]);
    }
    assert_mentions(&std::fs::read_to_string(folder.path("audit.html")).unwrap(), &["fork", "used(0, 2)"]);
}
