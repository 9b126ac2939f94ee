//! Random rules over rows with empty cells, against Kleene's tables and trying every number for each empty cell.

use lensr::data::Example;
use lensr::dataset::Data;
use lensr::ground::Grounder;
use proptest::prelude::*;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::generate::COMPARISONS;
use super::interpret::{Truth, compare, tuples};
use crate::support::{Folder, cases};

/// The numbers `a` and `b`, the flags `p` and `q`, and the index of the category `c`.
type Cells = [Option<f64>; 5];

/// A formula's source, and its truth in a row and a world of the three predicted flags.
struct Formula(String, Meaning);

type Meaning = Box<dyn Fn(&Cells, &[usize]) -> Truth>;

/// What an empty cell of each column is tried with.
fn fillings(column: usize, cell: Option<f64>) -> Vec<f64> {
    match (cell, column) {
        (Some(known), _) => vec![known],
        (None, 0 | 1) => (-8..=8).map(f64::from).collect(),
        (None, _) => vec![0.0, 1.0],
    }
}

fn agreement(verdicts: impl Iterator<Item = bool>) -> Truth {
    let verdicts: Vec<_> = verdicts.collect();
    if verdicts.contains(&!verdicts[0]) { Truth::Unknown(0) } else { Truth::Known(verdicts[0]) }
}

/// Each sum reads its two columns once.
fn arithmetic(rng: &mut Pcg64Mcg) -> Formula {
    type Sum = (&'static str, [usize; 2], fn(f64, f64) -> f64);
    let sums: [Sum; 7] = [
        ("a - b", [0, 1], |a, b| a - b),
        ("max(a, b)", [0, 1], f64::max),
        ("min(a, b)", [0, 1], f64::min),
        ("abs(a) + b", [0, 1], |a, b| a.abs() + b),
        ("p + q", [2, 3], |p, q| p + q),
        ("a * min(p, 1)", [0, 2], |a, p| a * p),
        ("q - abs(b)", [3, 1], |q, b| q - b.abs()),
    ];
    let (source, columns, sum) = *sums.choose(rng).unwrap();
    // A range cannot show that a flag skips the numbers between its two, so products are not tested for equality.
    let comparison = *COMPARISONS[if source.contains('*') { 2 } else { 0 }..].choose(rng).unwrap();
    let bound = rng.random_range(-1..3);
    let truth = move |cells: &Cells, _: &[usize]| {
        let [first, second] = columns.map(|column| fillings(column, cells[column]));
        agreement(first.iter().flat_map(|&x| second.iter().map(move |&y| compare(sum(x, y), comparison, bound.into()))))
    };
    Formula(format!("{source} {comparison} {bound}"), Box::new(truth))
}

fn count(rng: &mut Pcg64Mcg, depth: usize) -> Formula {
    let items: Vec<_> = (0..3).map(|_| formula(rng, depth - 1)).collect();
    let comparison = *COMPARISONS.choose(rng).unwrap();
    let fixed = rng.random_bool(0.7).then(|| f64::from(rng.random_range(0..4)));
    let listed = items.iter().map(|item| item.0.as_str()).collect::<Vec<_>>().join(", ");
    let source = format!("count({listed}) {comparison} {}", fixed.map_or("a".to_owned(), |bound| bound.to_string()));
    let truth = move |cells: &Cells, world: &[usize]| {
        let truths: Vec<_> = items.iter().map(|item| item.1(cells, world)).collect();
        let verdicts =
            fillings(0, fixed.or(cells[0])).into_iter().map(|bound| Truth::count(&truths, comparison, bound));
        verdicts.reduce(|left, right| if left == right { left } else { Truth::Unknown(0) }).unwrap()
    };
    Formula(source, Box::new(truth))
}

fn formula(rng: &mut Pcg64Mcg, depth: usize) -> Formula {
    let cell = |source: &str, column: usize| {
        let truth =
            move |cells: &Cells, _: &[usize]| cells[column].map_or(Truth::Unknown(0), |it| Truth::Known(it == 1.0));
        Formula(source.to_owned(), Box::new(truth))
    };
    match rng.random_range(0..if depth == 0 { 9 } else { 24 }) {
        flag @ 0..3 => Formula(format!("y{flag}"), Box::new(move |_, world| Truth::Known(world[flag] == 1))),
        3 => cell("p", 2),
        4 => cell("c is blue", 4),
        5 => Formula("missing(b)".to_owned(), Box::new(|cells, _| Truth::Known(cells[1].is_none()))),
        6..9 => arithmetic(rng),
        9..11 => {
            let Formula(source, truth) = formula(rng, depth - 1);
            Formula(format!("not {source}"), Box::new(move |cells, world| truth(cells, world).not()))
        }
        11..14 => count(rng, depth),
        _ => {
            let operator = *["and", "or", "->", "<->"].choose(rng).unwrap();
            let [Formula(first, left), Formula(second, right)] = [(); 2].map(|()| formula(rng, depth - 1));
            let truth = move |cells: &Cells, world: &[usize]| left(cells, world).join(operator, right(cells, world));
            Formula(format!("({first} {operator} {second})"), Box::new(truth))
        }
    }
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn an_instance_is_broken_only_where_it_is_false(seed: u64) {
        let rng = &mut Pcg64Mcg::seed_from_u64(seed);
        let Formula(source, truth) = formula(rng, 4);
        let mut cell = |column: usize| {
            rng.random_bool(0.6).then(|| f64::from(rng.random_range(if column < 2 { -2..4 } else { 0..2 })))
        };
        let rows: Vec<Cells> = (0..12).map(|_| std::array::from_fn(&mut cell)).collect();
        let line = |cells: &Cells| {
            let numbers = cells[..4].iter().map(|cell| cell.map_or(String::new(), |number| number.to_string()));
            let colour = cells[4].map_or("", |index| ["red", "blue"][index as usize]);
            format!("{},{colour},0,0,0\n", numbers.collect::<Vec<_>>().join(","))
        };
        let rules = format!(
            "data table {{ train: \"t.csv\" }} predict tags: any of {{ y0, y1, y2 }};
            given a: number; given b: number; given p: bool; given q: bool; given c: one of {{ red, blue }};
            rule r weight 1: {source};"
        );
        let csv = format!("a,b,p,q,c,y0,y1,y2\n{}", rows.iter().map(line).collect::<String>());
        let project = Folder::with(&[("rules.lensr", &rules), ("t.csv", &csv)]).project(&[]);
        let Some(Data::Table(data)) = &project.data else { panic!("the project has no table") };
        for (row, cells) in data.train.iter().zip(&rows) {
            let grounding = Grounder::new(&project.program).ground(row as &dyn Example).unwrap();
            for world in tuples(&[2; 3]) {
                let values: Vec<_> = world.iter().map(|&value| value as u32).collect();
                let is_broken = !grounding.refutations.is_empty() || grounding.broken(&values).next().is_some();
                prop_assert_eq!(is_broken, truth(cells, &world) == Truth::Known(false), "{} {:?} {:?}", source, cells, world);
            }
        }
    }
}
