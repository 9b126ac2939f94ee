//! Tests on data that is not ours to ship. Point `LENSR_DATA` at it, and pass `--ignored`.

use std::path::PathBuf;

use lensr::base::progress::Silent;
use lensr::compile::Budget;
use lensr::compile::circuit::verify;
use lensr::entail::Violating;
use lensr::nn::Device;
use lensr::project::{Project, Request};
use lensr::tools::compile::CompileJob;

use lensr::tools::entail::{EntailSettings, entail};
use lensr::tools::mine::{MineOptions, mine};
use lensr::train::{Destination, Report, Results, train};

use crate::support::{Folder, repository, request, scenes};

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("LENSR_DATA").expect("set LENSR_DATA to the folder of real data")).join(name)
}

fn vrd(overrides: &[&str]) -> Request {
    Request { data: Some(data("vrd")), ..request(&repository("examples/vrd.lensr"), overrides) }
}

fn results(request: &Request) -> Results {
    let folder = Folder::with(&[]);
    train(request, &Destination::at(&folder.path("model"), false).unwrap(), &Device::cpu(), &Silent).unwrap()
}

fn trained(request: &Request) -> Report {
    let Results::Classifier(report) = results(request) else { panic!("this is not a classifier") };
    *report
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn vrd_reads_and_checks_cleanly() {
    let project = Project::open(&vrd(&[])).unwrap();
    assert_eq!(project.warnings, []);
    let data = scenes(&project);
    assert_eq!(data.files().flatten().filter(|scene| scene.objects.is_empty()).count(), 265);
    assert_eq!((data.train.len(), data.test.iter().flatten().map(|scene| scene.relations.len()).sum()), (4000, 7638));
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn vrd_trains_to_its_documented_accuracy() {
    let Report { evaluation, embedder, .. } = trained(&vrd(&[]));
    assert!(embedder.unwrap().served > Some(0.9));
    let (bare, counts) = (&evaluation.metrics.bare.shares, &evaluation.metrics.baselines["class_pair_counts"].shares);
    assert!(bare["top5"] > Some(0.885) && bare["top1"] > Some(0.555) && bare["top5"] > counts["top5"], "{bare:?}");
    assert!(evaluation.rules.iter().all(|rule| rule.weight.is_some() || rule.ruled == 0));
    let (bare, ruled) = (&evaluation.metrics.bare, &evaluation.metrics.ruled);
    assert!(ruled.shares["top1"].unwrap() > bare.shares["top1"].unwrap() - 0.0015, "{ruled:?}");
    assert!(ruled.log_loss.unwrap() < 1.01 * bare.log_loss.unwrap(), "{ruled:?}");
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn on_vrd_only_a_trained_embedder_teaches_the_rules() {
    let untrained = ["embedder.steps=0", "embedder.examine=false"];
    let [none, embedding, untrained] = [&["train.logic=none"][..], &["train.logic=embedding"], &untrained]
        .map(|settings| trained(&vrd(&[&["train.labelled=0.01"], settings].concat())).evaluation.metrics.bare);
    assert!(
        embedding.violations * 10 <= none.violations * 6 && embedding.shares["top5"] >= none.shares["top5"],
        "{none:?} {embedding:?}"
    );
    assert!(untrained.violations * 10 > none.violations * 6, "{untrained:?}");
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn every_benchmark_formula_has_its_known_count() {
    let mut checked = 0;
    for folder in [data("cnf"), data("cnf/edge-cases")] {
        for line in std::fs::read_to_string(folder.join("counts.tsv")).unwrap().lines().skip(1) {
            let fields: Vec<_> = line.split('\t').collect();
            match CompileJob::from_dimacs(&folder.join(fields[0]), &Silent) {
                Ok(formula) => {
                    let circuit = formula.compile(Budget::UNLIMITED).unwrap();
                    assert_eq!(
                        (verify(&circuit), circuit.count_models().to_string().as_str()),
                        (Ok(()), fields[1]),
                        "{}",
                        fields[0]
                    );
                }
                Err(error) => assert!(fields[1].contains("error"), "{error}"),
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 36 + 19);
    let road = CompileJob::from_rules(&request(&data("road-r/rules.lensr"), &[]), None, &Silent).unwrap();
    assert_eq!(road.compile(Budget::UNLIMITED).unwrap().count_models().to_string(), "4985868");
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn real_tables_train_to_their_documented_scores() {
    let tables = [
        ("sushi", "sushi", "exact_match", 0.19),
        ("cellcycle", "hierarchy", "average_precision", 0.25),
        ("enron", "hierarchy", "average_precision", 0.75),
    ];
    for (rules, folder, metric, floor) in tables {
        let request =
            Request { data: Some(data(folder)), ..request(&repository(&format!("examples/{rules}.lensr")), &[]) };
        let ruled = trained(&request).evaluation.metrics.ruled;
        assert!(ruled.shares[metric] > Some(floor) && ruled.violations == 0, "{rules}: {ruled:?}");
    }
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn rules_guide_the_topics_of_real_text() {
    for (rules, least_accuracy) in [("pol", None), ("comp", Some(0.5)), ("bbc-sentences", Some(0.88))] {
        let request =
            Request { data: Some(data("text")), ..request(&repository(&format!("examples/{rules}.lensr")), &[]) };
        let Results::Topics(report) = results(&request) else { panic!("this is not a topic model") };
        let (bare, ruled) = (&report.evaluation.metrics.bare, &report.evaluation.metrics.ruled);
        assert!(ruled.violations <= bare.violations.map(|broken| broken / 10.0), "{rules}: {ruled:?}");
        assert!(ruled.label_accuracy >= least_accuracy, "{rules}: {ruled:?}");
    }
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn the_papers_clauses_are_mined_and_its_pairs_scored() {
    let program = |overrides| Request { rules: repository("examples/vrd-paper.lensr"), ..vrd(overrides) };
    let mined = mine(
        &program(&["data.pairs=annotated"]),
        MineOptions { per_triple: true, least_support: 0, least_confidence: 0.0 },
    )
    .unwrap();
    assert_eq!(mined.rules.len(), 6672);
    let source = std::fs::read_to_string(program(&[]).rules).unwrap() + &lensr::tools::report::mine::source(&mined);
    let folder = Folder::with(&[("paper.lensr", &source)]);
    let metrics =
        trained(&Request { rules: folder.path("paper.lensr"), ..vrd(&["train.epochs=3", "train.logic=exact"]) })
            .evaluation
            .metrics;
    assert!(metrics.protocol.ends_with("50952 pairs") && metrics.bare.shares["pair_top5"] > Some(0.975), "{metrics:?}");
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn the_default_embedder_solves_the_papers_entailment_sets() {
    for name in ["low", "moderate", "high"] {
        let settings = EntailSettings { paper: None, channels: 256, steps: 0, violating: Violating::Random, seed: 0 };
        assert!(
            entail(&data(&format!("entailment/{name}.txt")), settings, &Device::cpu(), &Silent).unwrap().accuracy
                >= 0.99
        );
    }
}
