//! Hard rules that can hold do hold, and a contradiction is reported only with a proof.

use lensr::topics::infer::{Obstacle, repair};
use lensr::topics::{Knowledge, State};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::oracle::{CORPUS, RandomRule, TOKENS};
use super::{LIFTING, TOPICS, open};

#[test]
fn repair_finds_topics_exactly_when_there_are_some() {
    let worlds: Vec<Vec<u16>> = (0..TOPICS.pow(TOKENS.len() as u32))
        .map(|index| (0..TOKENS.len() as u32).map(|token| (index / TOPICS.pow(token) % TOPICS) as u16).collect())
        .collect();
    let mut mended = 0;
    let mut refuted = 0;
    for seed in 0..400 {
        let rng = &mut Pcg64Mcg::seed_from_u64(seed);
        let rules = [1, 1 + seed as usize % 2].map(|arity| RandomRule::new(rng, arity, seed % 3 == 0));
        let source = format!("rule a weight 1: {}; rule b weight 1: {};", rules[0].text, rules[1].text);
        let (mut project, corpus) = open(&source, CORPUS);
        project.program.rules.iter_mut().for_each(|rule| rule.weight = f64::INFINITY);
        let Ok(knowledge) = Knowledge::new(&project.program, &corpus, LIFTING) else { continue };
        let start = worlds[rng.random_range(0..worlds.len())].clone();
        let is_broken = |topics: &[u16]| rules.iter().any(|rule| rule.broken(topics) != Some(0.0));
        // The plans leave out an instance that no topics can keep.
        if State::of(&knowledge, &start).penalty() == 0.0 {
            assert_eq!(repair(&knowledge, start.clone()), Ok(start));
            continue;
        }
        match repair(&knowledge, start) {
            Ok(topics) => {
                assert!(topics.iter().all(|&topic| usize::from(topic) < TOPICS));
                assert_eq!(State::of(&knowledge, &topics).penalty(), 0.0, "{source}");
                mended += usize::from(!is_broken(&topics));
            }
            Err(obstacle) => {
                assert!(matches!(obstacle, Obstacle::Contradictions(_)), "{source}");
                assert!(worlds.iter().all(|world| is_broken(world)), "{source}");
                refuted += 1;
            }
        }
    }
    assert!(mended >= 30 && refuted >= 5, "{mended} mended, {refuted} refuted");
}

#[cfg(all(feature = "cli", feature = "neural"))]
mod commands {
    use std::fs;

    use serde_json::{Value, json};

    use crate::commands::{lines, run};
    use crate::support::{Folder, assert_mentions, repository};

    fn notes(rules: &str) -> Folder {
        let program = format!(
            "use std::topics; data text {{ train: \"notes.jsonl\" }} sort Topic = {{ cooking, sailing, 0..3 }};
             predict topic(Token): one of Topic; {rules} model m: lda for topic {{ sweeps: 20, rounds: 2 }}"
        );
        let notes = fs::read_to_string(repository("examples/notes/notes.jsonl")).unwrap();
        Folder::with(&[("rules.lensr", &program), ("notes.jsonl", &notes)])
    }

    #[track_caller]
    fn assert_trains_unbroken(folder: &Folder, options: &str) {
        let report = lines(folder, &format!("train --rules rules.lensr --json --out model --overwrite {options}"));
        assert_eq!(report[0]["metrics"]["ruled"]["violations"], 0.0, "{options}");
    }

    const SEEDED_SENTENCES: &str = "rule a: topics::seed(oven, cooking); rule b: topics::seed(anchor, sailing);
                                    rule c: topics::one_topic_per_sentence;";

    #[test]
    fn seeds_and_one_topic_a_sentence_hold_on_every_seed_and_by_every_method() {
        let folder = notes(SEEDED_SENTENCES);
        for method in ["ascent", "mir", "walksat"] {
            assert_trains_unbroken(&folder, &format!("--set model.inference={method}"));
        }
        assert_trains_unbroken(&folder, "--set model.shards=4 --set model.sweeps=1");
        (0..8).for_each(|seed| assert_trains_unbroken(&folder, &format!("--seed {seed}")));
        let evaluation = lines(&folder, "eval --model model notes.jsonl --json");
        assert_eq!(evaluation[0]["metrics"]["ruled"]["violations"], 0.0);
    }

    #[test]
    fn other_rules_that_no_single_change_can_mend_hold_too() {
        for rules in [
            "rule a: topics::seed(oven, cooking); rule b: forall i: topic(i + 1) == topic(i);",
            "rule a: topics::seed(oven, cooking); rule b: topics::must_link(oven, dough); rule c: topics::one_topic_per_sentence;",
            "rule a: forall d: count(i: document(i) == d and topic(i) is sailing) >= 8;",
        ] {
            assert_trains_unbroken(&notes(rules), "");
        }
    }

    #[test]
    fn the_held_out_documents_need_not_hold_what_a_rule_asks_of_the_corpus() {
        let folder = notes("rule some: exists i: word(i) is zeppelin and topic(i) is sailing;");
        folder.write("test.jsonl", r#"{"text": "oven dough"}"#);
        let text = fs::read_to_string(folder.path("notes.jsonl")).unwrap();
        folder.write("notes.jsonl", text + r#"{"text": "zeppelin"}"#);
        assert_trains_unbroken(&folder, "--set data.test=test.jsonl");
    }

    #[test]
    fn q_leaves_out_the_hard_rules() {
        let report = lines(&notes(SEEDED_SENTENCES), "train --rules rules.lensr --json --out model").remove(0);
        let bare = &report["metrics"]["bare"];
        assert!(bare["violations"].as_f64().unwrap() > 0.0);
        assert!(["q", "held_out_q"].iter().all(|key| bare[key].as_f64().unwrap().abs() < 1e7), "{bare}");
    }

    #[test]
    fn evidence_that_refutes_a_rule_spoils_only_its_own_document() {
        let folder = notes(
            "rule a: forall d: exists i: document(i) == d and not word(i) is anchor and topic(i) is cooking;
             rule b: exists i: word(i) is dough and topic(i) is cooking;",
        );
        assert_trains_unbroken(&folder, "");
        folder.write("new.csv", "text\nOven.\nAnchor.\nDough.\nOven oven.\nAnchor anchor.\n");
        let predicted = run(&folder, "predict --model model new.csv");
        assert_mentions(&predicted.errors, &["`a` cannot hold in document `1`", "`a` cannot hold in document `4`"]);
        let have_failed: Vec<_> = predicted.output.lines().map(|line| line.contains("\"error\"")).collect();
        assert_eq!((have_failed, predicted.status), (vec![false, true, false, false, true], 1));

        folder.write("new.csv", "text\nOven.\n");
        assert_mentions(&run(&folder, "predict --model model new.csv").errors, &["`b`", "cannot hold in this corpus"]);
    }

    #[test]
    fn a_true_contradiction_names_its_rules_and_spoils_only_its_own_document() {
        let folder = notes(SEEDED_SENTENCES);
        assert_trains_unbroken(&folder, "");
        folder.write("new.csv", "id,text\ngalley,Salt oven anchor.\nstove,Oven.\nhold,Anchor oven.\ndeck,Anchor.\n");
        let run = run(&folder, "predict --model model new.csv");
        assert_mentions(&run.errors, &["`a`, `b` and `c` contradict each other in document `galley`", "`hold`"]);
        let answers = run.output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let answers: Value =
            answers.map(|line| json!([line["example"], line["best"][0], line["error"].is_string()])).collect();
        let expected = json!([
            ["galley", null, true],
            ["stove", "cooking", false],
            ["hold", null, true],
            ["deck", "sailing", false]
        ]);
        assert_eq!((answers, run.status), (expected, 1));
    }
}
