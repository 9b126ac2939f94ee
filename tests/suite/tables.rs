//! Tables: their files, their columns in rules, and what is learned from them.

use lensr::data::table::{Kind, Row};
use lensr::data::{ColumnId, Example};
use lensr::dataset::Data;
use lensr::ground::Grounder;
use lensr::project::Project;

use crate::support::{Folder, assert_mentions};

const RULES: &str = "data table { train: \"train.csv\" }\npredict kind: one of { cat, dog };\n";
const CSV: &str = "Body Weight,coat,tame,kind\n4.5,short,yes,cat\n,\"long, curly\",no,dog\n30,short,yes,\n";

const TREE: &str = "% a comment\n@RELATION r\n@ATTRIBUTE parent numeric\n@attribute 'leaf shape' {round, 'long, thin'}\n\
    @ATTRIBUTE class hierarchical 1,1/1,1/1/2,2\n@DATA\n1,round,1/1/2@2\n?,'long, thin',1\n{0 7, 2 2}\n";

fn folder(rules: &str, name: &str, bytes: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::with(&[("rules.lensr", rules)]);
    folder.write(name, bytes);
    folder
}

fn rows(project: &Project) -> &[Row] {
    let Some(Data::Table(data)) = &project.data else { panic!("the project has no table") };
    &data.train
}

/// The kinds of the columns, and every cell.
fn contents(bytes: impl AsRef<[u8]>) -> (Vec<Kind>, String) {
    let project = folder(RULES, "train.csv", bytes).project(&[]);
    let kinds = rows(&project)[0].table.header.kinds.clone();
    let cells: Vec<Vec<_>> =
        rows(&project).iter().map(|row| (0..kinds.len()).map(|at| row.cell(ColumnId::new(at))).collect()).collect();
    (kinds, format!("{cells:?}"))
}

/// How many instances each row has.
fn instances(project: &Project) -> Vec<usize> {
    rows(project)
        .iter()
        .map(|row| Grounder::new(&project.program).ground(row as &dyn Example).unwrap().instances.len())
        .collect()
}

#[test]
fn spreadsheet_habits_give_the_same_table() {
    let expected = contents(CSV);
    assert!(matches!(expected.0[..], [Kind::Number, Kind::Categories(_), Kind::Truth, Kind::Categories(_)]));
    assert_eq!(expected.1, "[[4.5, 1.0, 1.0, 0.0], [NaN, 0.0, 0.0, 1.0], [30.0, 1.0, 1.0, NaN]]");
    let semicolons = "Body Weight;coat;tame;kind\n4,5;short;TRUE;cat\nNA;long, curly;FALSE;dog\n30;short;TRUE;?\n";
    let texts = [
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")),
        format!("Pets of 2024,,,\n\n{CSV},,,\n"),
        format!("Pets, all of them\n{}", CSV.replace(",short", ", short ")),
        CSV.replace("yes", "1").replace("no", "0"),
        semicolons.to_owned(),
        semicolons.replace(';', "\t"),
    ];
    let utf16 = format!("\u{feff}{CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(contents(&bytes), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn doubtful_tables_are_refused_with_the_place() {
    let long = CSV.to_owned() + &"5,short,no,cat\n".repeat(20);
    for (text, parts) in [
        (CSV.replace("dog", "dgo"), ["train.csv:3:", "did you mean `dog`"]),
        (CSV.replace(",kind", ",knid"), ["no column `kind`", "`knid`"]),
        (CSV.replace("tame", "coat"), ["train.csv:1:", "two columns"]),
        (CSV[..CSV.len() - 7].to_owned(), ["train.csv:4:", "has 2 fields"]),
        (CSV.replace("4.5", "4").replace("30", "\"1,200\""), ["train.csv:4:", "thousands or decimals"]),
        (long.replace("30", "30 kg"), ["train.csv:4:", "`30 kg` in column `Body Weight` is not a number"]),
    ] {
        assert_mentions(&folder(&format!("{RULES}model m: mlp for kind;"), "train.csv", text).errors(), &parts);
    }
}

#[test]
fn rules_read_columns() {
    let of = |formula: &str| {
        instances(&folder(&format!("{RULES}rule r weight 1: {formula};"), "train.csv", CSV).project(&[]))
    };
    assert_eq!(of("body_weight < 10 -> cat"), [1, 0, 0]);
    assert_eq!(of("`Body Weight` < 10 or not tame -> cat"), [1, 1, 0]);
    assert_eq!(of("coat is `long, curly` -> kind is dog"), [0, 1, 0]);
    for tame in ["tame", "tame is yes", "tame == true", "tame > 0", "tame != 0"] {
        assert_eq!(of(&format!("{tame} -> cat")), [1, 0, 1]);
    }
    let errors = |formula: &str| folder(&format!("{RULES}rule r: {formula};"), "train.csv", CSV).errors();
    assert_mentions(&errors("coat is shrot -> cat"), &["did you mean `short`"]);
    assert_mentions(&errors("body_wieght > 1 -> cat"), &["did you mean `Body_Weight`"]);
    assert_mentions(&errors("body_weight < 10"), &["cannot hold in row 2", "line 4"]);
}

#[test]
fn hierarchies_are_trees_or_dags() {
    let rules = "use std::hierarchy; data table { train: \"train.arff\" } predict labels: any of Label;";
    let project =
        folder(&format!("{rules} rule r weight 1: `parent` > 5 and leaf_shape is round -> `2`;"), "train.arff", TREE)
            .project(&[]);
    assert_eq!(instances(&project), [2, 2, 3]);
    let tree = rows(&project)[0].table.header.hierarchy.as_ref().unwrap();
    assert_eq!(tree.implied("1/1/2").unwrap().iter().collect::<Vec<_>>(), [0, 1, 2]);

    let dag = "@relation r\n@attribute x real\n@attribute class hierarchical root/a,root/b,a/c,b/c,c/d\n@data\n1,d\n";
    let project = folder(rules, "train.arff", dag).project(&[]);
    assert_eq!(
        (instances(&project), rows(&project)[0].table.header.hierarchy.as_ref().unwrap().implied("d").unwrap().len()),
        (vec![3], 4)
    );
    assert_mentions(
        &folder(rules, "train.arff", dag.replace("c/d", "c/d,d/a")).errors(),
        &["train.arff:3:", "its own ancestor"],
    );
    assert_mentions(
        &folder(rules, "train.arff", dag.replace("1,d", "1,e")).errors(),
        &["train.arff:5:", "`e` in column `class`"],
    );
}

#[test]
fn a_missing_table_leaves_the_rest_checked() {
    let folder = Folder::with(&[("rules.lensr", &format!("{RULES}rule r: age > 3 and coat is short -> kind is cat;"))]);
    assert_eq!(folder.project(&[]).warnings.len(), 1);
    folder.write("rules.lensr", format!("{RULES}rule r: age > 3 -> kind is cta;"));
    assert_mentions(&folder.errors(), &["did you mean `cat`"]);
}

#[cfg(all(feature = "cli", feature = "neural"))]
mod learning {
    use rand::distr::Distribution;
    use rand::distr::weighted::WeightedIndex;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::folder;
    use crate::commands::{lines, run};
    use crate::support::{Folder, assert_mentions};

    #[test]
    fn every_logic_trains_the_template_and_keeps_its_hard_rules() {
        let folder = Folder::with(&[]);
        assert_eq!(run(&folder, "init . --template table").status, 0);
        assert_eq!(lines(&folder, "check rules.lensr --json"), [json!({ "diagnostics": [] })]);
        for logic in [
            "none",
            "embedding --set embedder.steps=100",
            "embedding --set embedder.form=paper --set embedder.steps=5",
            "exact",
            "fuzzy",
            "conditioned",
        ] {
            let report =
                lines(&folder, &format!("train --rules rules.lensr --json --out model --overwrite --logic {logic}"))
                    .remove(0);
            assert!(report["metrics"]["ruled"]["exact_match"].as_f64() > Some(0.4), "{logic}: {report}");
            assert!(
                report["rules"].as_array().unwrap().iter().all(|rule| rule["weight"].is_number() || rule["ruled"] == 0)
            );
            assert_eq!(lines(&folder, "eval --model model test.csv --json")[0]["metrics"], report["metrics"]);
        }
        folder.write("new.tsv", "Legs\tbody_celsius\thabitat\tweight_kg\n2\t41\tcity\t0.3\n");
        let prediction = lines(&folder, "predict --model model new.tsv").remove(0);
        assert_eq!((&prediction["example"], &prediction["terms"]["kind"]["best"]), (&json!(0), &json!(["bird"])));
        assert_mentions(&run(&folder, "predict --model model new.tsv").errors, &["never saw", "`city`"]);
        folder.write("short.csv", "legs,habitat,weight_kg\n2,sea,1\n");
        assert_mentions(
            &run(&folder, "predict --model model short.csv").errors,
            &["short.csv", "no column `body_celsius`"],
        );
    }

    #[test]
    fn metrics_match_a_worked_example() {
        let rules = "data table { train: \"t.csv\", test: \"t.csv\" } predict tags: any of { a, b }; model m: mlp for tags { hidden: [] } train { validation: 0, epochs: 1 }";
        let report =
            lines(&folder(rules, "t.csv", "x,a,b\n0,1,0\n0,1,0\n0,1,1\n0,0,0\n"), "train --rules rules.lensr --json")
                .remove(0);
        let constant = &report["metrics"]["baselines"]["constant"];
        // The constant ranks all four `a` first (3 true), then all four `b` (1 true), and answers `a`.
        let expected = json!({ "exact_match": 0.5, "average_precision": (3.0 * 0.75 + 0.5) / 4.0, "f1": 0.75, "log_loss": constant["log_loss"], "violations": 0 });
        // With half a count added to each side, it gives the commoner answer 0.7.
        let log_loss = -(0.75 * 0.7_f64.ln() + 0.25 * 0.3_f64.ln());
        assert!((constant["log_loss"].as_f64().unwrap() - log_loss).abs() < 1e-6);
        assert_eq!(*constant, expected);
    }

    #[test]
    fn labels_that_break_a_hard_rule_still_train() {
        let rules =
            "data table { train: \"t.csv\", test: \"t.csv\" } predict tags: any of { a, b, c }; rule r: not (a and b);
            model m: mlp for tags { hidden: [] } train { logic: conditioned, rate: 0.05 }";
        let table = "x,a,b,c\n".to_owned() + &"1,1,1,1\n0,0,0,\n".repeat(20);
        let report = lines(&folder(rules, "t.csv", table), "train --rules rules.lensr --json").remove(0);
        assert_eq!(
            (&report["rules"][0]["labels"], &report["rules"][0]["ruled"], &report["metrics"]["bare"]["f1"]),
            (&json!(20), &json!(0), &json!(1.0))
        );
    }

    #[test]
    fn planted_weights_are_recovered() {
        const PLANTED: [f64; 3] = [2.0, 0.8, 3.0];
        let rules = "data table { train: \"t.csv\" } predict tags: any of { a, b, c, d };
            rule one weight 1: a -> b;
            rule two weight 1: count(b, c, d) <= 1;
            rule three weight 1: y > 0 -> (a <-> not d);
            model m: mlp for tags { hidden: [32] } train { logic: conditioned, learn_weights: true, epochs: 10 }";
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut row = |_| {
            let [x, y]: [f64; 2] = std::array::from_fn(|_| rng.random_range(-1.0..1.0));
            let weight = |world: u32| {
                let [a, b, c, d] = [0, 1, 2, 3].map(|bit| f64::from(world >> bit & 1));
                let broken = [a > b, b + c + d > 1.0, y > 0.0 && a == d];
                (a * (x + 0.5) - b * x + c * y + d * (x - y)
                    - broken.iter().zip(PLANTED).map(|(&is, weight)| f64::from(is) * weight).sum::<f64>())
                .exp()
            };
            let world = WeightedIndex::new((0..16).map(weight)).unwrap().sample(&mut rng);
            format!("{x},{y},{},{},{},{}\n", world & 1, world >> 1 & 1, world >> 2 & 1, world >> 3)
        };
        let folder =
            folder(rules, "t.csv", "x,y,a,b,c,d\n".to_owned() + &(0..30_000).map(&mut row).collect::<String>());
        let report = lines(&folder, "train --rules rules.lensr --json --out model").remove(0);
        println!("{}", report["learned_rules"]);
        for (rule, planted) in report["rules"].as_array().unwrap().iter().zip(PLANTED) {
            assert!((rule["weight"].as_f64().unwrap() / planted - 1.0).abs() < 0.1, "{}", report["learned_rules"]);
        }
        assert_eq!(report["learned_rules"][0], format!("rule one weight {}: a -> b;", report["rules"][0]["weight"]));
        assert_eq!(
            lines(&folder, "eval --model model t.csv --json")[0]["rules"][2]["weight"],
            report["rules"][2]["weight"]
        );
    }
}

#[cfg(all(feature = "cli", feature = "neural"))]
#[test]
fn a_row_is_found_by_its_id_or_else_by_its_number() {
    use crate::commands::{lines, run};

    let rules = "data table { train: \"t.csv\" } predict heavy: bool; rule r: mass > 10 -> heavy;
                 model m: mlp for heavy { hidden: [2] } train { epochs: 1 }";
    let rows = "id,mass,heavy\n2,2,no\nb,30,yes\nc,40,yes\nd,3,no\n";
    let folder = Folder::with(&[("rules.lensr", rules), ("t.csv", rows)]);
    lines(&folder, "train --rules rules.lensr --out model --json");
    for command in ["compile rules.lensr --json --example", "explain --model model t.csv --json --example"] {
        let answer = |example: &str| lines(&folder, &format!("{command} {example}"));
        assert_eq!(answer("1"), answer("b"));
        assert_ne!(answer("2"), answer("c"));
        assert_mentions(&run(&folder, &format!("{command} 4")).errors, &["no example `4`"]);
    }
}
