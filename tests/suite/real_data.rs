//! Tests on data that is not ours to ship. Point `LENSR_DATA` at it, and pass `--ignored`.

use std::path::PathBuf;

use lensr::neural::Device;
use lensr::pipeline::{Destination, Project, Report, Request, train};
use lensr::progress::Silent;

use crate::support::{Folder, repository, request, scenes};

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("LENSR_DATA").expect("set LENSR_DATA to the folder of real data")).join(name)
}

fn vrd(overrides: &[&str]) -> Request {
    Request { data: Some(data("vrd")), ..request(&repository("examples/vrd.lensr"), overrides) }
}

fn trained(request: &Request) -> Report {
    let folder = Folder::with(&[]);
    train(request, &Destination::at(&folder.path("model"), false).unwrap(), &Device::cpu(), &Silent).unwrap()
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
    let evaluation = trained(&vrd(&[])).evaluation;
    let (bare, counts) = (&evaluation.metrics.bare.shares, &evaluation.metrics.baselines["class_pair_counts"].shares);
    assert!(bare["top5"] > Some(0.885) && bare["top1"] > Some(0.555) && bare["top5"] > counts["top5"], "{bare:?}");
    assert!(evaluation.rules.iter().all(|rule| rule.weight.is_some() || rule.ruled == 0));
}

#[test]
#[ignore = "needs LENSR_DATA"]
fn on_vrd_only_a_trained_embedder_teaches_the_rules() {
    let [none, embedding, untrained] = ["train.logic=none", "train.logic=embedding", "embedder.steps=0"]
        .map(|setting| trained(&vrd(&["train.labelled=0.01", setting])).evaluation.metrics.bare);
    assert!(
        embedding.violations * 10 <= none.violations * 6 && embedding.shares["top5"] >= none.shares["top5"],
        "{none:?} {embedding:?}"
    );
    assert!(untrained.violations * 10 > none.violations * 6, "{untrained:?}");
}
