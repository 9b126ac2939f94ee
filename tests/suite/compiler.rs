//! The compiler, the verifier, the solvers and the gate encodings, against enumeration.

use std::path::Path;

use lensr::circuit::{Circuit, Flaw, Node, verify};
use lensr::cnf::{self, Cnf, GateBuilder, Lit, Var, parse_dimacs};
use lensr::compile::{Budget, Exhausted, Trial, compile, improve, try_each};
use num_bigint::BigUint;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::{assert_mentions, cases};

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
        for found in [cnf::solve(&cnf).unwrap(), improve(&cnf, &weights[..2 * cnf.variable_count()], u64::MAX).unwrap()] {
            prop_assert_eq!(found.is_some(), is_satisfiable);
            prop_assert!(found.is_none_or(|model| cnf.holds(&model)));
        }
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
    let flaw = |root: &dyn Fn([lensr::circuit::NodeId; 4], &mut Circuit)| {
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
