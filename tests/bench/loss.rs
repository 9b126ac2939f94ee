//! Samples a second for the exact loss and its gradient on a DIMACS formula, on one thread:
//! `cargo bench --bench loss -- FILE.cnf BATCH...`. `losses.py` runs this beside its peers.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use lensr::data::NoEvidence;
use lensr::pipeline::{Cut, Formula, Preparer, Project, Request};
use lensr::progress::Silent;
use lensr::reason::{Catalog, Entry, exact_loss};
use serde_json::json;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let Some((path, batches)) = arguments.split_first() else { return eprintln!("usage: loss FILE.cnf BATCH...") };
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    let cnf = Formula::from_dimacs(Path::new(path), &Silent).unwrap().cnf;

    // The formula goes through the language, as a user's rules would.
    let literal = |number: i32| format!("{}x({})", if number < 0 { "not " } else { "" }, number.abs());
    let clauses = cnf.clauses().map(|clause| {
        format!("({})", clause.iter().map(|lit| literal(lit.to_dimacs())).collect::<Vec<_>>().join(" or "))
    });
    let (size, rules) = (cnf.variable_count(), tempfile::NamedTempFile::new().unwrap());
    let formula = clauses.collect::<Vec<_>>().join(" and ");
    std::fs::write(&rules, format!("sort V = {{ 1..{} }}; predict x(V): bool; rule all: {formula};", size + 1))
        .unwrap();
    let project = Project::open(&Request { rules: rules.path().to_owned(), ..Request::default() }).unwrap();
    let mut preparer = Preparer::new(&project.program, Cut::Parts);
    let entry = preparer.ground(&[&NoEvidence], &Silent, |_, _| ()).unwrap().remove(0).0;
    preparer.compile([(&NoEvidence, &*entry)].into_iter()).unwrap();

    for batch in batches.iter().map(|batch| batch.parse().unwrap()) {
        println!("{}", measure(&preparer.catalog, &vec![&*entry; batch], size));
    }
}

fn measure(catalog: &Catalog, entries: &[&Entry], size: usize) -> serde_json::Value {
    let logits: Vec<_> = (0..entries.len() * size).map(|at| 2.0 * (at as f32).sin()).collect();
    let mut gradient = vec![0.0; logits.len()];
    let (loss, start, mut calls) = (exact_loss(catalog, entries, &logits, &mut gradient), Instant::now(), 0);
    while start.elapsed().as_secs_f64() < 1.0 {
        (0..10).for_each(|_| _ = black_box(exact_loss(catalog, entries, black_box(&logits), &mut gradient)));
        calls += 10;
    }
    let rate = (calls * entries.len()) as f64 / start.elapsed().as_secs_f64();
    json!({ "batch": entries.len(), "samples_per_second": rate, "first_loss": loss[0], "first_gradient": gradient[..size] })
}
