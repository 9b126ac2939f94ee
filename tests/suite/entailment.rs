//! The entailment task, from its parser to its command.

use std::path::Path;

use lensr::base::random::Stream;
use lensr::compile::circuit::{Arithmetic, Lanes};
use lensr::entail::{Family, Moments, Problem, Violating, generate, parse_formulas};
use lensr::lang::settings::Shape;

use crate::support::assert_mentions;

fn holds(circuit: &Arithmetic, values: &[bool]) -> bool {
    let mut inputs = values.iter().flat_map(|&value| [!value, value]).map(|is_on| Lanes([f64::from(is_on)])).collect();
    circuit.evaluate(&mut inputs).0[0] > 0.0
}

fn assignments(size: usize) -> impl Iterator<Item = Vec<bool>> {
    (0..1_u32 << size).map(move |bits| (0..size).map(|at| bits >> at & 1 == 1).collect())
}

fn problem(text: &str, shape: Shape) -> Problem {
    let (_, formula) = parse_formulas(Path::new("f.txt"), text).unwrap().0.remove(0);
    Problem::new(formula, shape, Violating::Near, &mut Stream::Negatives.rng(0)).unwrap()
}

#[test]
fn operators_mean_what_they_say() {
    let circuit = problem("Implies(Not(And(a, b)), and (c,Not(a)))", Shape::General).graph;
    assert!(assignments(3).all(|v| holds(&circuit, &v) == if v[0] { v[1] } else { v[2] }));
}

#[test]
fn all_three_graphs_and_the_drawn_assignments_agree_with_the_formula() {
    for text in generate(Family::Nested(5), 5, 1).take(150).chain(generate(Family::Clauses(5..=20), 6, 1).take(50)) {
        let [general, cnf, ddnnf] = [Shape::General, Shape::Cnf, Shape::Ddnnf].map(|shape| problem(&text, shape));
        for values in assignments(general.formula.variables.len()) {
            let truth = holds(&general.graph, &values);
            assert!(holds(&cnf.graph, &values) == truth && holds(&ddnnf.graph, &values) == truth, "{text}");
        }
        for [satisfying, violating] in &ddnnf.pairs {
            assert!(holds(&general.graph, satisfying) && !holds(&general.graph, violating), "{text}");
            assert_eq!((ddnnf.flips(satisfying), ddnnf.flips(violating)), (0, 1));
        }
    }
}

#[test]
fn the_fixed_vector_holds_the_moments_of_the_models() {
    for text in generate(Family::Clauses(12..=12), 10, 2).take(5) {
        let problem = problem(&text, Shape::General);
        let size = problem.formula.variables.len();
        let models: Vec<_> = assignments(size).filter(|values| holds(&problem.graph, values)).collect();
        let mean = |set: &[usize]| {
            let parity = |model: &Vec<bool>| set.iter().map(|&at| if model[at] { 1.0 } else { -1.0 }).product::<f64>();
            models.iter().map(parity).sum::<f64>() / models.len() as f64
        };
        let pairs = (0..size).flat_map(|a| (0..a).map(move |b| mean(&[a, b])));
        let expected: Vec<_> =
            [models.len() as f64].into_iter().chain((0..size).map(|a| mean(&[a]))).chain(pairs).collect();
        assert_eq!(Moments::new(&problem.compiled.arithmetic, 64).unwrap().vector, expected);
        assert!(Moments::new(&problem.compiled.arithmetic, 20).unwrap().vector.len() <= 20);
    }
}

#[test]
fn mistakes_are_placed() {
    let error = |text: &str| parse_formulas(Path::new("f.txt"), text).unwrap_err().to_string();
    assert_mentions(&error("a\n\nOr(a, Adn(b, c))"), &["f.txt:3:7", "did you mean `And`"]);
    assert_mentions(&error("And(a b)"), &["f.txt:1:7", "expected `,` or `)`"]);
    assert_mentions(&error(&"Not(".repeat(100_000)), &["nested more than"]);
}

#[cfg(all(feature = "cli", feature = "neural"))]
#[test]
fn each_method_learns_and_a_score_that_is_given_away_is_marked() {
    use crate::commands::{lines, run};
    let folder = crate::support::Folder::with(&[]);
    folder.write("f.txt", run(&folder, "formulas --count 400 --variables 4 --depth 3").output);
    let report = lines(&folder, "entail f.txt --json --html plots.html").remove(0);
    assert!(report["accuracy"] == 1.0 && report["baselines"]["literal_marginals"].as_f64() < Some(1.0), "{report}");
    assert!(report["distance_by_flips"]["0"].as_f64() < report["distance_by_flips"]["1"].as_f64());
    assert_eq!(std::fs::read_to_string(folder.path("plots.html")).unwrap().matches("<polyline").count(), 2);
    assert!(report["method"] == "moments" && report["true_by_construction"] == 1.0, "{report}");
    assert_mentions(&std::fs::read_to_string(folder.path("plots.html")).unwrap(), &["(true by construction)"]);
    let narrower = run(&folder, "entail f.txt --embedder gated --channels 8").output;
    assert_mentions(&narrower, &["parity moments (partly true by construction)", "up to 3 variables"]);
    for embedder in ["gcn --graph general", "gcn --graph cnf --heterogeneous", "gcn --regulariser 0.001", "treelstm"] {
        let report =
            lines(&folder, &format!("entail f.txt --json --steps 300 --violating random --embedder {embedder}"))
                .remove(0);
        assert!(report["accuracy"].as_f64() > Some(0.7), "{embedder}: {report}");
        assert_eq!(report["true_by_construction"], 0.0);
    }
    assert_eq!(run(&folder, "entail f.txt --heterogeneous").status, 2);
    assert_mentions(&run(&folder, "entail f.txt --channels 3").errors, &["f.txt:", "--channels"]);
}
