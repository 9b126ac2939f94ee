//! The compiler, the verifier, the solvers and the gate encodings, against enumeration.

use std::path::Path;

use lensr::base::diagnostic::render;
use lensr::compile::circuit::{Circuit, Flaw, Node, verify};
use lensr::compile::cnf::{self, Cnf, GateBuilder, Lit, Var, parse_dimacs, parse_weights};
use lensr::compile::{Budget, Exhausted, Trial, compile, improve, satisfy, try_each};
use num_bigint::BigUint;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::{Folder, assert_mentions, cases};

fn cnf_of(variables: usize, clauses: impl IntoIterator<Item = Vec<i32>>) -> Cnf {
    let mut cnf = Cnf::new(variables);
    clauses.into_iter().for_each(|clause| cnf.add(clause.into_iter().map(Lit::from_dimacs)));
    cnf
}

/// From nearly free to unsatisfiable, with the odd empty or unit clause and unused variable.
fn cnfs() -> impl Strategy<Value = Cnf> {
    (1..=13_i32, 0..=2_usize, 0..60_usize).prop_flat_map(|(used, unused, clauses)| {
        let literal = (1..=used, any::<bool>()).prop_map(|(variable, sign)| if sign { variable } else { -variable });
        let clause =
            prop_oneof![1 => vec(literal.clone(), 0..=1), 15 => vec(literal.clone(), 2), 150 => vec(literal, 3..=5)];
        vec(clause, clauses).prop_map(move |clauses| cnf_of(used as usize + unused, clauses))
    })
}

fn assignments(variables: usize) -> impl Iterator<Item = Vec<bool>> {
    (0..1_u32 << variables).map(move |bits| (0..variables).map(|at| bits >> at & 1 == 1).collect())
}

fn holds(circuit: &Circuit, assignment: &[bool]) -> bool {
    let mut values: Vec<bool> = Vec::new();
    for node in circuit.nodes() {
        values.push(match node {
            Node::False => false,
            Node::Free(_) => true,
            Node::Literal(lit) => lit.holds(assignment),
            Node::And(children) => children.iter().all(|child| values[child.index()]),
            Node::Decision(_, branches) => branches.iter().any(|child| values[child.index()]),
        });
    }
    values[circuit.root().index()]
}

fn count(cnf: &Cnf) -> BigUint {
    let circuit = compile(cnf, Budget::UNLIMITED).unwrap();
    assert_eq!(verify(&circuit), Ok(()));
    circuit.count_models()
}

/// No clause of a banded formula spans more variables than this.
const BAND: i32 = 9;

/// Goes through the variables in order, with a count for each assignment of the latest few.
fn count_banded(cnf: &Cnf) -> u128 {
    let mut counts = vec![0; 1 << BAND];
    counts[0] = 1;
    for last in 0..cnf.variable_count() {
        let ending: Vec<_> = cnf.clauses().filter(|clause| clause[clause.len() - 1].var().index() == last).collect();
        let extended = |window: usize| {
            let holds = |lit: &Lit| (window >> (last - lit.var().index()) & 1 == 1) == lit.is_positive();
            let earlier = counts[window >> 1] + counts[window >> 1 | 1 << (BAND - 1)];
            if ending.iter().all(|clause| clause.iter().any(holds)) { earlier } else { 0 }
        };
        counts = (0..1 << BAND).map(extended).collect();
    }
    counts.iter().sum()
}

/// Each of `holes` holes takes at most one pigeon, and each pigeon takes exactly one hole.
fn pigeonholes(pigeons: i32, holes: i32) -> Cnf {
    let sits = |pigeon, hole| pigeon * holes + hole + 1;
    let mut clauses: Vec<Vec<i32>> =
        (0..pigeons).map(|pigeon| (0..holes).map(|hole| sits(pigeon, hole)).collect()).collect();
    for (pigeon, hole) in (0..pigeons).flat_map(|pigeon| (0..holes).map(move |hole| (pigeon, hole))) {
        clauses.extend((0..pigeon).map(|other| vec![-sits(pigeon, hole), -sits(other, hole)]));
        clauses.extend((0..hole).map(|other| vec![-sits(pigeon, hole), -sits(pigeon, other)]));
    }
    cnf_of(0, clauses)
}

proptest! {
    #![proptest_config(cases(1000))]

    #[test]
    fn circuit_has_exactly_the_models_of_its_formula(cnf in cnfs()) {
        let circuit = compile(&cnf, Budget::UNLIMITED).unwrap();
        prop_assert_eq!(verify(&circuit), Ok(()));
        let models: Vec<_> = assignments(cnf.variable_count()).filter(|assignment| cnf.holds(assignment)).collect();
        prop_assert_eq!(circuit.count_models(), BigUint::from(models.len()));
        let mut text = Vec::new();
        circuit.write_nnf(&mut text).unwrap();
        prop_assert_eq!(count_nnf(&String::from_utf8(text).unwrap()), models.len() as u64);
        prop_assert!(models.iter().all(|model| holds(&circuit, model)));
    }

    #[test]
    fn solvers_find_a_model_exactly_when_there_is_one(cnf in cnfs(), weights in vec(-3.0..3.0, 30)) {
        let is_satisfiable = assignments(cnf.variable_count()).any(|assignment| cnf.holds(&assignment));
        for found in [satisfy(&cnf, &[], u64::MAX).unwrap(), improve(&cnf, &weights[..2 * cnf.variable_count()], u64::MAX).unwrap()] {
            prop_assert_eq!(found.is_some(), is_satisfiable);
            prop_assert!(found.is_none_or(|model| cnf.holds(&model)));
        }
    }

    #[test]
    fn earlier_preferences_win(cnf in cnfs(), signs in vec(any::<bool>(), 15)) {
        let preferred: Vec<_> = (0..cnf.variable_count()).map(|at| Var::new(at).lit(signs[at])).collect();
        let kept = |model: &Vec<bool>| preferred.iter().map(|lit| lit.holds(model)).collect::<Vec<_>>();
        let best = assignments(cnf.variable_count()).filter(|assignment| cnf.holds(assignment)).max_by_key(kept);
        prop_assert_eq!(satisfy(&cnf, &preferred, u64::MAX).unwrap(), best);
    }

    #[test]
    fn weighted_counts_match_enumeration(cnf in cnfs(), weights in vec(prop_oneof![Just(0.0), -1.0..2.0], 30)) {
        let weights = &weights[..2 * cnf.variable_count()];
        let weight = |model: Vec<bool>| (0..model.len()).map(|at| weights[Var::new(at).lit(model[at]).index()]).product::<f64>();
        let terms: Vec<_> = assignments(cnf.variable_count()).filter(|assignment| cnf.holds(assignment)).map(weight).collect();
        let found: f64 = compile(&cnf, Budget::UNLIMITED).unwrap().weighted_count(weights).to_string().parse().unwrap();
        prop_assert!((found - terms.iter().sum::<f64>()).abs() <= 1e-9 * terms.iter().map(|term| term.abs()).sum::<f64>());
    }

    #[test]
    fn trials_agree_with_enumeration(cnf in cnfs(), picks in vec([vec((0..15_u32, any::<bool>()), 0..3), vec((0..15_u32, any::<bool>()), 0..2)], 0..7)) {
        let literals = |picks: &Vec<(u32, bool)>| picks.iter().map(|&(at, sign)| Var(at % cnf.variable_count() as u32).lit(sign)).collect();
        let trials: Vec<_> = picks.iter().map(|[goals, guards]| Trial { goals: literals(goals), guards: literals(guards) }).collect();
        let models: Vec<_> = assignments(cnf.variable_count()).filter(|assignment| cnf.holds(assignment)).collect();
        let succeeds = |own: usize| models.iter().any(|model| {
            let is_guarded = |at: usize| at == own || trials[at].guards.iter().all(|guard| guard.holds(model));
            trials[own].goals.iter().any(|goal| goal.holds(model)) && (0..trials.len()).all(is_guarded)
        });
        prop_assert_eq!(try_each(&cnf, &trials, Budget::UNLIMITED), (0..trials.len()).map(succeeds).collect::<Vec<_>>());
    }

    /// Long enough to be folded, and dense enough in places for the solver to learn inside a fold.
    #[test]
    fn banded_formulas_have_the_count_of_a_sliding_window(clauses in vec((0..60_i32, vec((0..BAND, any::<bool>()), 3..=4)), 40..330)) {
        let literals = |(first, picks): &(i32, Vec<(i32, bool)>)| picks.iter().map(|&(at, sign)| (1 + first + at) * if sign { 1 } else { -1 }).collect();
        let cnf = cnf_of(0, clauses.iter().map(literals));
        prop_assert_eq!(count(&cnf), BigUint::from(count_banded(&cnf)));
    }

    #[test]
    fn counting_gates_keep_the_model_count(size in 1..9_usize, picks in vec((0..8_u32, any::<bool>()), 0..9), wanted in 0..10_usize, sign: bool) {
        let inputs: Vec<_> = picks.iter().map(|&(variable, sign)| Var(variable % size as u32).lit(sign)).collect();
        let mut gates = GateBuilder::default();
        (0..size).for_each(|_| _ = gates.input());
        let gate = gates.at_least(wanted, inputs.clone());
        gates.cnf.add([if sign { gate } else { !gate }]);
        let expected = assignments(size).filter(|assignment| (inputs.iter().filter(|lit| lit.holds(assignment)).count() >= wanted) == sign);
        prop_assert_eq!(count(&gates.cnf), BigUint::from(expected.count()));
    }
}

#[test]
fn formulas_with_no_variables_or_no_clauses() {
    assert_eq!(count(&Cnf::new(0)), BigUint::from(1_u32));
    assert_eq!(count(&cnf_of(0, [vec![]])), BigUint::ZERO);
    assert_eq!(count(&Cnf::new(1100)), BigUint::from(1_u32) << 1100);
}

#[test]
fn formulas_that_need_learning() {
    assert_eq!(count(&pigeonholes(9, 8)), BigUint::ZERO);
    assert_eq!(count(&pigeonholes(8, 9)), BigUint::from(362_880_u32));
}

#[test]
fn a_wide_count_compiles_to_a_small_circuit() {
    let mut gates = GateBuilder::default();
    let inputs: Vec<_> = (0..60).map(|_| gates.input()).collect();
    gates.require_at_least(5, inputs.clone());
    gates.require_at_least(55, inputs.iter().map(|&lit| !lit).collect());
    let circuit = compile(&gates.cnf, Budget::UNLIMITED).unwrap();
    assert_eq!(circuit.count_models(), BigUint::from(5_461_512_u32));
    assert!(circuit.edge_count() < 100_000, "{} edges", circuit.edge_count());
}

/// Greedy elimination is wide on a grid, so the search starts again with a sweep.
#[test]
fn a_grid_is_swept() {
    const SIDE: i32 = 17;
    let right = (1..=SIDE * SIDE).filter(|cell| cell % SIDE != 0).map(|cell| vec![-cell, -cell - 1]);
    let cnf = cnf_of(0, right.chain((1..=SIDE * (SIDE - 1)).map(|cell| vec![-cell, -cell - SIDE])));
    let rows: Vec<u32> = (0..1 << SIDE).filter(|row| row & row >> 1 == 0).collect();
    let mut counts = vec![BigUint::from(1_u32); rows.len()];
    for _ in 1..SIDE {
        let below = |row: &u32| rows.iter().zip(&counts).filter(|(above, _)| *above & row == 0).map(|it| it.1).sum();
        counts = rows.iter().map(below).collect();
    }
    let circuit = compile(&cnf, Budget::of(5.0, 2000)).unwrap();
    assert_eq!(circuit.count_models(), counts.iter().sum());
    assert!(circuit.edge_count() < 3_000_000, "{} edges", circuit.edge_count());
}

#[test]
fn a_budget_stops_the_search() {
    let cnf = pigeonholes(14, 14);
    assert_eq!(compile(&cnf, Budget { effort: 100_000, ..Budget::UNLIMITED }).err(), Some(Exhausted::Effort));
    assert_eq!(compile(&cnf, Budget { bytes: 100_000, ..Budget::UNLIMITED }).err(), Some(Exhausted::Memory));
}

#[test]
fn the_verifier_finds_each_flaw() {
    let flaw = |root: &dyn Fn([lensr::compile::circuit::NodeId; 4], &mut Circuit)| {
        let mut circuit = Circuit::new(2);
        let [x, not_x, y] = [1, -1, 2].map(|number| circuit.push(Node::Literal(Lit::from_dimacs(number))));
        let x_and_y = circuit.push(Node::And(&[x, y]));
        root([x, not_x, y, x_and_y], &mut circuit);
        verify(&circuit).err()
    };
    assert_eq!(flaw(&|_, _| {}), None);
    assert!(matches!(
        flaw(&|[_, not_x, _, both], it| _ = it.push(Node::And(&[not_x, both]))),
        Some(Flaw::NotDecomposable(_))
    ));
    assert!(matches!(
        flaw(&|[.., both], it| _ = it.push(Node::Decision(Var(0), &[both, both]))),
        Some(Flaw::NotDeterministic(_))
    ));
    assert!(matches!(
        flaw(&|[_, not_x, _, both], it| _ = it.push(Node::Decision(Var(0), &[both, not_x]))),
        Some(Flaw::NotSmooth(_))
    ));
    assert!(matches!(flaw(&|[x, ..], it| _ = it.push(Node::And(&[x]))), Some(Flaw::NotSmooth(_))));
}

#[test]
fn deep_formulas_need_no_deep_stack() {
    let chain = cnf_of(0, (1..20_000).map(|variable| vec![-variable, variable + 1]));
    assert_eq!(count(&chain), BigUint::from(20_001_u32));
    assert_eq!(count(&cnf_of(0, [(1..=5000).collect()])), (BigUint::from(1_u32) << 5000) - 1_u32);
}

#[test]
fn dimacs_as_it_is_found() {
    let parse = |text: &str| parse_dimacs(Path::new("f.cnf"), text, &mut Vec::new());
    let expected = cnf_of(4, [vec![1, 2], vec![-1, 3]]);
    for text in [
        "c p cnf 1 1\r\np cnf 4 9\r\nc ind 1 0\r\n1 2 0 -1\r\nw 1 0.3\r\n3 3 0",
        "p  cnf 4 1\n 2 1 0\n4 -4 0\n-1 3 0\n%\n0\n",
    ] {
        assert_eq!(parse(text).unwrap(), expected);
    }
    for (text, place, cause) in [
        ("1 2 0", ":1:", "header"),
        ("p cnf 2 1\n1 3 0", ":2:", "variable 3"),
        ("p cnf 2 1\n\n1 2", ":3:", "cut off"),
        ("p cnf 2 1\n1 x 0", ":2:", "`x`"),
    ] {
        assert_mentions(&parse(text).unwrap_err().to_string(), &[place, cause]);
    }
}

/// The weighted count, if there is one, and the warnings; or the error.
fn counted(text: &str) -> Result<(Option<String>, String), String> {
    let path = Path::new("f.cnf");
    let mut warnings = Vec::new();
    let cnf = parse_dimacs(path, text, &mut warnings).unwrap();
    let weights = parse_weights(path, text, cnf.variable_count(), &mut warnings).map_err(|error| error.to_string())?;
    let circuit = compile(&cnf, Budget::UNLIMITED).unwrap();
    Ok((weights.map(|weights| circuit.weighted_count(&weights).to_string()), render(&warnings, false)))
}

const WEIGHTED: &str =
    "c t wmc\np cnf 2 1\nc p weight 1 0.3 0\nc p weight -1 0.7 0\nc p weight 2 0.4 0\nc p weight -2 0.6 0\n1 2 0\n";

#[test]
fn weights_give_a_weighted_count() {
    let tiny: String = (1..=400).map(|at| format!("c p weight {at} 5e-4 0\nc p weight -{at} 5e-4 0\n")).collect();
    for (text, count) in [
        (WEIGHTED, "0.58"),
        ("p cnf 3 1\nc p weight 1 1/4 0\n1 2 0", "2.5"),
        ("p cnf 1 2\nc p weight 1 0.5 0\n1 0 -1 0", "0"),
        (&format!("p cnf 400 0\n{tiny}"), "1e-1200"),
        ("p cnf 2001 0\nc p weight 1 0.5", "1.148130695e602"),
    ] {
        assert_eq!(counted(text), Ok((Some(count.to_owned()), String::new())));
    }
    for (line, cause) in [
        ("c p weight 3 0.5 0", "`3` is not a literal"),
        ("c p weight 1 heavy 0", "`heavy`"),
        ("c p weight 1 1e-400 0", "`1e-400`"),
        ("c p weight 1 7 0", "the literal -1 needs one too"),
        ("c p weight 1", "expected `c p weight"),
    ] {
        assert_mentions(&counted(&format!("p cnf 2 0\n{line}")).unwrap_err(), &["f.cnf:2:", cause]);
    }
}

#[test]
fn no_request_for_another_count_passes_in_silence() {
    let with = |lines: &str| counted(&format!("p cnf 4 2\n{lines}\n1 2 0\n3 4 0"));
    for lines in ["c p show 1 2 0\nc t pmc", "c p show 1 0\nc p show 2 0\nc p weight 1 0.5 0"] {
        assert_mentions(&with(lines).unwrap_err(), &["f.cnf:2:", "projected count"]);
    }
    for (lines, warning) in [
        ("c ind 1 2 0", "`c ind` is ignored"),
        ("c p show 1 0\nc t mc", "`c p show` is ignored"),
        ("w 1 0.3", "weights in this form are ignored"),
    ] {
        assert_mentions(&with(lines).unwrap().1, &["f.cnf:2:", warning]);
    }
    for lines in ["c p show 1 2 0\nc p show 3 4 0", "c ind is short for independent"] {
        assert_eq!(with(lines), Ok((None, String::new())));
    }
}

#[cfg(all(feature = "cli", feature = "neural"))]
#[test]
fn the_command_prints_both_counts() {
    use crate::commands::{lines, run};
    let folder = Folder::with(&[("f.cnf", WEIGHTED)]);
    assert_mentions(&run(&folder, "compile f.cnf").output, &["3 models, with a weighted count of 0.58\n"]);
    assert_eq!(lines(&folder, "compile f.cnf --json")[0]["weighted_count"], "0.58");
}

#[test]
fn check_says_when_it_cannot_decide_whether_hard_rules_can_hold() {
    let seating = |guests: usize, seats: usize| {
        let program = format!(
            "sort Guest = {{ 0..{guests} }}; sort Seat = {{ 0..{seats} }}; predict seat(Guest): one of Seat;
             rule apart: forall a, b: a != b -> seat(a) != seat(b);"
        );
        Folder::with(&[("rules.lensr", &program)])
    };
    assert_mentions(&seating(7, 6).errors(), &["the hard rule `apart` cannot hold"]);
    assert!(seating(30, 30).project(&[]).warnings.is_empty());
    let warnings = seating(14, 13).project(&[]).warnings;
    assert_mentions(&render(&warnings, false), &["could not decide whether the hard rule `apart` can hold"]);

    let program = "sort Guest = { 0..14 }; sort Seat = { 0..13 }; predict sits(Guest, Seat): bool;
                   rule seated: forall g: exists s: sits(g, s); rule alone: forall s: count(g: sits(g, s)) <= 1;";
    let warnings = Folder::with(&[("rules.lensr", program)]).project(&[]).warnings;
    assert_mentions(&render(&warnings, false), &["could not decide whether the hard rules `seated` and `alone`"]);
}

/// Counts the models of a c2d file, assuming that it is smooth, as other readers do.
fn count_nnf(text: &str) -> u64 {
    let (mut counts, mut edges) = (Vec::<u64>::new(), 0);
    for line in text.lines().skip(1) {
        let children = line
            .split(' ')
            .skip(if line.starts_with('O') { 3 } else { 2 })
            .map(|child| counts[child.parse::<usize>().unwrap()]);
        edges += children.clone().count();
        counts.push(if line.starts_with('O') { children.sum() } else { children.product() });
    }
    assert!(text.starts_with(&format!("nnf {} {edges} ", counts.len())));
    counts[counts.len() - 1]
}

#[test]
fn names_stay_text_in_a_drawing() {
    let mut drawing = Vec::new();
    compile(&cnf_of(1, [vec![-1]]), Budget::UNLIMITED)
        .unwrap()
        .write_dot(&[r#"a"]; \N &lt;"#.to_owned()], &mut drawing)
        .unwrap();
    assert_mentions(&String::from_utf8(drawing).unwrap(), &[r#"label="not a\"]; \\N &amp;lt;""#]);
}

/// Near 4.3 clauses a variable, about half of these formulas have a model, and all are too large to enumerate.
#[test]
fn the_solver_agrees_with_splr() {
    use rand::RngExt;

    let rng = &mut lensr::base::random::Stream::Formulas.rng(0);
    let mut satisfiable = 0;
    for _ in 0..40 {
        let mut clause = |_| {
            let variables = rand::seq::index::sample(rng, 60, 3).into_iter();
            variables.map(|variable| (variable as i32 + 1) * if rng.random() { 1 } else { -1 }).collect()
        };
        let clauses: Vec<Vec<i32>> = (0..258).map(&mut clause).collect();
        let lines: String = clauses.iter().map(|it| format!("{} {} {} 0\n", it[0], it[1], it[2])).collect();
        let cnf = cnf::parse_dimacs("f.cnf".as_ref(), &format!("p cnf 60 258\n{lines}"), &mut Vec::new()).unwrap();
        let has_model = matches!(splr::Certificate::try_from(clauses), Ok(splr::Certificate::SAT(_)));
        assert_eq!(satisfy(&cnf, &[], u64::MAX).unwrap().is_some(), has_model);
        satisfiable += usize::from(has_model);
    }
    assert!((5..35).contains(&satisfiable));
}
