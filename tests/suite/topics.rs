//! Topic models: lifted sums and the sampler against enumeration, and the commands on text.

mod hard_rules;
mod oracle;
mod text;

use lensr::dataset::Data;
use lensr::project::Project;
use lensr::topics::infer::Sampler;
use lensr::topics::{Corpus, Counts, Knowledge, Memo, Planning, Priors, State};
use oracle::{CORPUS, RandomRule, TOKENS};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::support::{Folder, assert_mentions};

const TOPICS: usize = 3;
const HEADER: &str = "data text { train: \"t.jsonl\", min_count: 1, sentences: lines } sort Topic = { 0..3 }; predict topic(Token): one of Topic;\n";
const LIFTING: Planning = Planning { may_lift: true, most_instances: 100_000 };

fn open(rules: &str, corpus: &str) -> (Project, Corpus) {
    let project = Folder::with(&[("rules.lensr", &format!("{HEADER}{rules}")), ("t.jsonl", corpus)]).project(&[]);
    let Some(Data::Text(data)) = &project.data else { panic!("the project has no text") };
    let corpus = Corpus::new(
        &data.train,
        &(0..data.train.documents.len()).collect::<Vec<_>>(),
        &data.lexicon(&project.program),
        &data.fields,
    );
    (project, corpus)
}

#[test]
fn lifted_and_grounded_sums_match_enumeration() {
    for has_unknowns in [false, true] {
        let mut plans = std::collections::BTreeMap::<String, usize>::new();
        for seed in 0..600 {
            let rng = &mut Pcg64Mcg::seed_from_u64(seed);
            let rule = RandomRule::new(rng, 1 + seed as usize % 2, has_unknowns);
            let (project, corpus) = open(&format!("rule r weight 1: {};", rule.text), CORPUS);
            for may_lift in [true, false] {
                let knowledge = Knowledge::new(&project.program, &corpus, Planning { may_lift, ..LIFTING }).unwrap();
                let is_judged = compare_with_oracle(&knowledge, &rule, rng).is_some();
                let plan = knowledge.describe()[0].plan.split_whitespace().take(3).collect();
                *plans.entry(plan).or_default() += usize::from(may_lift && is_judged);
            }
        }
        assert!(plans.values().filter(|&&count| count >= 15).count() >= 4, "{plans:?}");
        assert!(plans.values().sum::<usize>() >= 500, "{plans:?}");
    }
}

/// Compares the violations, and the costs of one token, in some random worlds. `None` if the oracle cannot judge one.
fn compare_with_oracle(knowledge: &Knowledge, rule: &RandomRule, rng: &mut Pcg64Mcg) -> Option<()> {
    let context = format!("{}: {}", knowledge.describe()[0].plan, rule.text);
    // Instances that are false in every world are dropped, so totals agree up to a constant.
    let mut dropped = None;
    for _ in 0..6 {
        let mut z: Vec<_> = TOKENS.iter().map(|_| rng.random_range(0..TOPICS as u16)).collect();
        let state = State::of(knowledge, &z);
        let gap = rule.broken(&z)? - state.violations()[0];
        assert!(*dropped.get_or_insert(gap) == gap && gap >= 0.0 && state.violations()[0] >= 0.0, "{context}");

        let token = rng.random_range(0..TOKENS.len());
        let mut costs = [0.0; TOPICS];
        state.remove(token);
        state.costs(token, &mut Memo::default(), &mut costs);
        let mut totals = [0.0; TOPICS];
        for (topic, total) in (0..).zip(&mut totals) {
            z[token] = topic;
            *total = rule.broken(&z)?;
        }
        assert_eq!(costs.map(|cost| cost - costs[0]), totals.map(|total| total - totals[0]), "{context}");
    }
    Some(())
}

#[test]
fn an_unknown_matters_only_where_it_could_decide() {
    // Every token has topic 1. Tokens 4 and 7 end their documents, and 5 to 7 have no `year`.
    for (rule, broken) in [
        ("forall i: word(i) is cat or word(i + 1) is emu -> topic(i) is 0", 4.0),
        ("forall i: word(i) is cat and word(i + 1) is dog -> topic(i) is 0", 1.0),
        ("forall i: word(i) is emu or year(document(i)) > 2000 -> topic(i) is 0", 2.0),
        ("forall i: topic(i) is 0 and topic(i + 1) is 1", 8.0),
        ("forall i: count(topic(i) is 1, topic(i + 1) is 1) == 0", 8.0),
        ("forall i: count(topic(i) is 1, topic(i + 1) is 1) == 1", 6.0),
        ("forall d: count(i: document(i) == d and topic(i + 1) is 1) <= 2", 1.0),
        ("forall i: count(j: sentence(j) == sentence(i + 1) and topic(j) is 1) == 0", 6.0),
        ("forall i: exists j: sentence(j) == sentence(i + 1) and topic(j) is 0", 8.0),
        // For the inner quantifier its own unknown decides, whatever the outer one is.
        ("forall i: topic(i) is 0 or exists j: j == i and year(document(i)) > 0 and year(document(j)) > 0", 3.0),
    ] {
        let (project, corpus) = open(&format!("rule r weight 1: {rule};"), CORPUS);
        for may_lift in [true, false] {
            let knowledge = Knowledge::new(&project.program, &corpus, Planning { may_lift, ..LIFTING }).unwrap();
            assert_eq!(State::of(&knowledge, &[1; 8]).violations(), [broken], "{rule}");
        }
    }
}

#[test]
fn the_standard_rules_are_lifted_by_their_structure() {
    let z = [0, 1, 0, 2, 1, 0, 0, 1];
    for (rule, plan, instances, broken) in [
        ("topics::seed({ emu, `dog cat` }, 0)", "for each token", 4.0, 2.0),
        ("topics::avoid(cat, { 0, 2 })", "for each token", 3.0, 2.0),
        ("topics::label_topics(y, 0)", "for each token", 3.0, 1.0),
        ("topics::cannot_link(cat, dog)", "products of corpus", 9.0, 4.0),
        (
            "forall i, j, t: word(i) is cat and word(j) is dog -> not (topic(i) is t and topic(j) is t)",
            "products of corpus",
            27.0,
            4.0,
        ),
        ("topics::must_link(cat, dog)", "products of corpus", 9.0, 5.0),
        ("topics::sentence_needs(0, 1)", "function of sentence", 8.0, 1.0),
        ("topics::sentence_excludes(0, 1)", "products of sentence", 10.0, 3.0),
        ("topics::one_topic_per_sentence", "products of sentence", 10.0, 8.0),
        ("topics::topic_carries_over", "grounded", 2.0, 1.0),
        ("forall i: word(i + 1) is dog -> topic(i) is 0", "for each token", 2.0, 1.0),
        ("forall s: exists i: sentence(i) == s and topic(i) is 1", "grounded", 4.0, 1.0),
        ("count(i: topic(i) is 0) <= 3", "function of corpus", 1.0, 1.0),
    ] {
        let (project, corpus) = open(&format!("use std::topics; rule r weight 1: {rule};"), CORPUS);
        let knowledge = Knowledge::new(&project.program, &corpus, LIFTING).unwrap();
        assert_mentions(&project.plans[0].plan, &[plan]);
        assert_eq!(
            (project.plans[0].instances, State::of(&knowledge, &z).violations()[0]),
            (instances, broken),
            "{rule}"
        );
    }
}

#[test]
fn a_sample_of_instances_estimates_their_sum() {
    let corpus = format!("{{\"text\": \"{}\"}}", "cat dog emu ".repeat(20));
    let (project, corpus) = open(
        "rule r weight 1: forall i, j, k: word(i) is cat -> topic(i) is 0 or topic(j) is 0 or topic(k) is 1;",
        &corpus,
    );
    let z: Vec<_> = (0..60).map(|token| token / 7 % 3).collect();
    let [exact, sampled] = [100_000, 20_000].map(|most_instances| {
        let knowledge = Knowledge::new(&project.program, &corpus, Planning { most_instances, ..LIFTING }).unwrap();
        (knowledge.describe().remove(0).plan, State::of(&knowledge, &z).violations()[0])
    });
    assert!(
        exact.0 == "grounded" && sampled.0.starts_with("sampled") && (sampled.1 / exact.1 - 1.0).abs() < 0.05,
        "{exact:?} {sampled:?}"
    );
}

#[test]
fn one_shard_samples_the_exact_posterior() {
    let programs = [
        "",
        "rule a weight 1.5: topics::seed(cat, 0); rule b weight 0.7: topics::cannot_link(cat, dog); rule c weight 1: topics::sentence_needs(0, 1);",
        "rule a: topics::one_topic_per_sentence; rule b weight 1: topics::topic_carries_over; rule c weight 1: topics::seed(emu, 2);",
    ];
    for rules in programs {
        let (project, corpus) =
            open(&format!("use std::topics; {rules}"), r#"{"text": "cat dog\nemu"} {"text": "dog cat"}"#);
        let (knowledge, priors) = (
            Knowledge::new(&project.program, &corpus, LIFTING).unwrap(),
            Priors { alpha: vec![0.5, 1.0, 0.3], beta: vec![0.4; TOPICS], word_count: 3 },
        );
        let weight = |index: usize| {
            let z: Vec<_> = (0..5).map(|token| (index / TOPICS.pow(token) % TOPICS) as u16).collect();
            (priors.log_likelihood(&Counts::of(&corpus, &priors, &z)) - State::of(&knowledge, &z).penalty()).exp()
        };
        let exact: Vec<_> = (0..TOPICS.pow(5)).map(weight).collect();
        let (mut sampler, mut seen) = (Sampler::new(&knowledge, &priors, None, None, 1, 7), vec![0.0; exact.len()]);
        const SWEEPS: u32 = 150_000;
        for _ in 0..SWEEPS {
            sampler.sweep();
            seen[(0..5).rev().fold(0, |index, token| index * TOPICS + sampler.state().topic(token))] +=
                1.0 / f64::from(SWEEPS);
        }
        let distance = exact
            .iter()
            .zip(&seen)
            .map(|(weight, seen)| (weight / exact.iter().sum::<f64>() - seen).abs())
            .sum::<f64>()
            / 2.0;
        assert!(distance < 0.025, "{rules}: total variation {distance}");
    }
}

#[test]
fn named_words_survive_the_filters_and_absent_ones_are_a_warning() {
    let corpus = r#"{"text": "The New York cat’s 3D hat, the cats.\nNew\nYork"}"#;
    let (project, corpus) =
        open("use std::topics; rule r weight 1: topics::seed({ The, `3d`, new_york, catz }, 0);", corpus);
    assert_eq!((corpus.len(), project.plans[0].instances), (10, 5.0));
    assert_mentions(
        &lensr::base::diagnostic::render(&project.warnings, false),
        &["the corpus has no `catz`", "did you mean `cat`"],
    );
}

#[cfg(all(feature = "cli", feature = "neural"))]
mod commands {
    use std::fs;
    use std::io::Write;

    use serde_json::{Value, json};

    use crate::commands::{lines, run};
    use crate::support::{Folder, assert_mentions};

    fn notes() -> Folder {
        let folder = Folder::with(&[]);
        assert_eq!(run(&folder, "init . --template text").status, 0);
        folder
    }

    fn train(folder: &Folder, options: &str) -> Value {
        lines(folder, &format!("train --rules rules.lensr --json --out model --overwrite {options}")).remove(0)
    }

    #[test]
    fn every_method_finds_the_template_s_subjects() {
        let folder = notes();
        assert_eq!(lines(&folder, "check rules.lensr --json")[0]["diagnostics"], json!([]));
        for method in ["walksat", "mir", "ascent", "gibbs"] {
            let report = train(&folder, &format!("--set model.inference={method} --set model.rounds=5"));
            assert_eq!(report["rules"][4]["ruled"], 0.0, "{method}");
            assert!(
                method == "walksat" || report["metrics"]["ruled"]["label_accuracy"].as_f64() > Some(0.85),
                "{method}: {}",
                report["metrics"]
            );
            assert!(method != "gibbs" || report["topics"][1]["new_terms"].as_array().unwrap().contains(&json!("keel")));
        }
        fs::remove_file(folder.path("notes.jsonl")).unwrap();
        folder.write("new.csv", "id,label,text\nboat,sailing,\"The keel, the rudder and a zeppelin.\"\nblank,music,\n");
        let predictions = lines(&folder, "predict --model model new.csv");
        assert_eq!(
            (predictions.len(), &predictions[0]["example"], &predictions[0]["best"]),
            (2, &json!("boat"), &json!(["sailing"]))
        );
        assert!(lines(&folder, "eval --model model new.csv --json")[0]["metrics"]["ruled"]["perplexity"].is_number());
    }

    #[test]
    fn results_depend_on_neither_the_threads_nor_the_kind_of_file() {
        let folder = notes();
        let weights = |options: &str| {
            train(&folder, &format!("--set model.shards=4 --set model.sweeps=10 --set train.validation=0 {options}"));
            fs::read(folder.path("model/weights.safetensors")).unwrap()
        };
        let text = fs::read_to_string(folder.path("notes.jsonl")).unwrap();
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(text.as_bytes()).unwrap();
        folder.write("notes.jsonl.gz", packed.finish().unwrap());
        let mut csv = "Text;Label\r\n".to_owned();
        for (number, note) in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).enumerate() {
            csv += &format!("{};{}\r\n", note["text"], note["label"]);
            folder.write(&format!("folder/{number:04}.txt"), note["text"].as_str().unwrap().replacen(' ', "\n", 3));
        }
        folder.write("notes.csv", csv);
        let expected = weights("--threads 1");
        for options in
            ["--threads 3", "--set data.train=notes.jsonl.gz", "--set data.train=notes.csv", "--set data.train=folder"]
        {
            assert!(weights(options) == expected, "{options}");
        }
        assert!(weights("--seed 1") != expected);
    }

    #[test]
    fn users_text_stays_text_in_the_page_and_the_tables() {
        let folder = notes();
        folder.write(
            "notes.jsonl",
            fs::read_to_string(folder.path("notes.jsonl")).unwrap().replace("note-", "=<script>"),
        );
        train(&folder, "--set model.sweeps=5");
        let read = |name: &str| fs::read_to_string(folder.path("model").join(name)).unwrap();
        assert!(read("topics.html").contains("=&lt;script&gt;") && !read("topics.html").contains("<script"));
        assert_eq!(read("document_topics.csv").lines().filter(|line| line.starts_with("'=<script>")).count(), 240);
    }

    #[test]
    fn a_fold_past_the_last_is_an_error() {
        let folder = notes();
        train(&folder, "--set model.sweeps=1 --set model.fold=19");
        assert_mentions(&run(&folder, "train --rules rules.lensr --set model.fold=20").errors, &["only 20 folds"]);
    }

    #[test]
    fn hard_rules_that_cannot_all_hold_are_an_error() {
        let folder = notes();
        folder.write(
            "rules.lensr",
            fs::read_to_string(folder.path("rules.lensr")).unwrap() + "rule both: seed({ anchor, rehearsal }, other);",
        );
        assert_mentions(
            &run(&folder, "train --rules rules.lensr --set model.sweeps=5").errors,
            &["`apart` and `both` contradict each other in document"],
        );
    }

    #[test]
    fn a_logiclda_data_set_runs_as_it_is() {
        let folder = Folder::with(&[
            ("d.vocab", "Apple\npear\nbolt nut\nscrew\n"),
            ("d.words", "0 1 0 1\n2 3 2 3 0 1"),
            ("d.docs", "0 0 0 0 1 1 1 1 2 2"),
            ("d.sent", "5 5 7 7 8 8 8 8 9 9"),
            ("d.doclabel", "0 1 0"),
            ("d.alpha", "0.5 0.5\n"),
            ("d.beta", "0.1 0.1 0.1 0.1\n0.1 0.1 0.2 0.2\n"),
            (
                "d.rules",
                "1-50-SEED-0,2 3-0\n\n10-5e-1-docseed-1-1\n1-1-cl-0-3\n1-1e-3-ml-0-1\n1-1-sentexcl-0-1\n1-1-sentincl-0-1\n",
            ),
        ]);
        let report = lines(&folder, "train --rules d.rules --json --out model").remove(0);
        let rules = report["rules"]
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| (rule["weight"].as_f64().unwrap(), rule["instances"].as_f64().unwrap()));
        assert_eq!(
            rules.collect::<Vec<_>>(),
            [(50.0, 7.0), (5.0, 4.0), (1.0, 6.0), (0.001, 9.0), (1.0, 18.0), (1.0, 10.0)]
        );
        let shape = |name: &str| {
            fs::read_to_string(folder.path(name))
                .unwrap()
                .lines()
                .map(|line| line.split_whitespace().count())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [shape("model/d.phi"), shape("model/d.theta"), shape("model/d.sample")],
            [vec![4; 2], vec![2; 3], vec![10]]
        );
        assert_mentions(&fs::read_to_string(folder.path("model/d.topics")).unwrap(), &["\nTopic 0\nApple = "]);
        assert_eq!(lines(&folder, "predict --model model d").len(), 3);
        folder.write("d.rules", "1-1-seed-0-2");
        assert_mentions(&run(&folder, "check d.rules").errors, &["d.rules:1:", "not one of the 2 topics"]);
    }
}
