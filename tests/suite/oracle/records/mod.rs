//! Programs about records, from source and JSON to Z, marginals and best worlds, against every world in turn.

#[cfg(all(feature = "cli", feature = "neural"))]
mod command;
mod generate;
mod interpret;

use generate::{Case, Cell, GIVENS, Kind};
use interpret::{Key, World};
use lensr::base::diagnostic::Code;
use lensr::{Logic, Logits, Rules, Setup};
use rand::{RngExt, SeedableRng};

use super::interpret::tuples;
use super::log_sum;
use crate::support::cases;

const MOST_WORLDS: usize = 600;

/// A case with every one of its worlds, and logits for its terms.
struct Truths {
    case: Case,
    /// With the logits of each, in order.
    terms: Vec<(Key, Vec<f64>)>,
    /// With the logarithm of each one's probability times its weight.
    worlds: Vec<(World, f64)>,
}

/// For each logit of a term, whether `cell` has its value.
fn are_on(kind: Kind, cell: &Cell) -> Vec<bool> {
    match (kind, cell) {
        (Kind::Bool, _) => vec![*cell == Cell::Number(1.0)],
        (_, Cell::Set(members)) => vec![members.contains(&0), members.contains(&1)],
        _ => vec![*cell == Cell::Number(0.0), *cell == Cell::Number(1.0)],
    }
}

impl Truths {
    /// `None` if the case is too large, or the language leaves its meaning open.
    fn new(seed: u64) -> Option<Self> {
        let case = Case::new(seed);
        let choices = interpret::choices(&case)?;
        let sizes: Vec<_> = choices.iter().map(|(_, cells)| cells.len()).collect();
        sizes.iter().try_fold(1, |all, size| Some(all * size).filter(|&all| all <= MOST_WORLDS))?;
        let world = |picks: Vec<usize>| {
            choices.iter().zip(picks).map(|((key, cells), at)| (key.clone(), cells[at].clone())).collect()
        };
        let worlds: Vec<World> = tuples(&sizes).into_iter().map(world).collect();
        let costs = interpret::costs(&case, &worlds)?;

        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
        let predicted = choices.iter().filter(|((function, _), _)| *function >= GIVENS);
        let terms = predicted.map(|(key, cells)| {
            let logits = are_on(case.functions[key.0].kind, &cells[0]).into_iter().map(|_| rng.random_range(-2.0..2.0));
            (key.clone(), logits.collect())
        });
        let mut truths = Self { terms: terms.collect(), case, worlds: Vec::new() };
        let logs: Vec<_> = worlds.iter().zip(costs).map(|(world, cost)| truths.log_chance(world) - cost).collect();
        truths.worlds = worlds.into_iter().zip(logs).collect();
        Some(truths)
    }

    fn log_chance(&self, world: &World) -> f64 {
        let of = |(key, cell): (&Key, &Cell)| {
            let function = &self.case.functions[key.0];
            let on = are_on(function.kind, cell);
            let flag = |chance: f64, is_on: bool| if is_on { chance.ln() } else { (1.0 - chance).ln() };
            if let Some(Cell::Number(chance)) = function.cells.get(&key.1) {
                return flag(*chance, on[0]);
            }
            let logits = &self.terms.iter().find(|(term, _)| term == key).unwrap().1;
            match function.kind {
                Kind::OneOf(_) => logits[usize::from(on[1])] - log_sum(logits.iter().copied()),
                _ => logits.iter().zip(on).map(|(logit, is_on)| flag(1.0 / (1.0 + (-logit).exp()), is_on)).sum(),
            }
        };
        world.iter().map(of).sum()
    }

    fn log_z(&self) -> f64 {
        log_sum(self.worlds.iter().map(|(_, log)| *log))
    }

    /// For each logit, whether the world has its value.
    fn flags(&self, world: &World) -> Vec<bool> {
        self.terms.iter().flat_map(|(key, _)| are_on(self.case.functions[key.0].kind, &world[key])).collect()
    }

    /// The logits of each `predict`, and their shape.
    fn logits(&self) -> Vec<(Vec<f64>, [usize; 2])> {
        let of = |index: usize| {
            let rows: Vec<_> =
                self.terms.iter().filter(|(key, _)| key.0 == index).map(|(_, row)| row.clone()).collect();
            (rows.concat(), [rows.len(), if self.case.functions[index].kind == Kind::Bool { 1 } else { 2 }])
        };
        (GIVENS..self.case.functions.len()).map(of).collect()
    }

    fn context(&self) -> String {
        format!("\n{}{}", self.case.program(), self.case.record())
    }

    /// `marginals` and `best` have an entry for each logit.
    fn assert_answers(&self, marginals: &[f64], best: &[bool], tolerance: f64) {
        let log_z = self.log_z();
        let mut expected = vec![0.0; self.terms.iter().map(|(_, logits)| logits.len()).sum()];
        for (world, log) in &self.worlds {
            expected
                .iter_mut()
                .zip(self.flags(world))
                .for_each(|(sum, is_on)| *sum += f64::from(is_on) * (log - log_z).exp());
        }
        let are_close = expected.iter().zip(marginals).all(|(left, right)| (left - right).abs() < tolerance);
        assert!(
            are_close && marginals.len() == expected.len(),
            "{marginals:?} should be {expected:?}{}",
            self.context()
        );
        let top = |is_allowed: &dyn Fn(&World) -> bool| {
            self.worlds
                .iter()
                .filter(|(world, _)| is_allowed(world))
                .map(|(_, log)| *log)
                .fold(f64::NEG_INFINITY, f64::max)
        };
        assert!(
            top(&|world| self.flags(world) == best) > top(&|_| true) - 1e-8,
            "{best:?} is not best{}",
            self.context()
        );
    }
}

/// Returns whether the rules constrained anything.
fn compare_library(truths: &Truths) -> bool {
    let context = truths.context();
    let rules = Rules::new(&truths.case.program(), Setup::default()).unwrap_or_else(|error| panic!("{error}{context}"));
    let example = match rules.record(&truths.case.record()) {
        Ok(example) => example,
        Err(error) => {
            let is_contradiction = error.diagnostics.iter().all(|it| it.code == Code::Contradiction);
            assert!(is_contradiction && truths.log_z() == f64::NEG_INFINITY, "{error}{context}");
            return false;
        }
    };
    let arrays = truths.logits();
    let logits: Vec<_> = arrays.iter().map(|(numbers, shape)| Logits::new(numbers, shape)).collect();
    let losses = rules.loss(Logic::Exact).and_then(|loss| loss.of(&[&example], &logits, &[]));
    let loss = losses.unwrap_or_else(|error| panic!("{error}{context}")).values[0];
    assert!((loss + truths.log_z()).abs() < 1e-8, "ln Z is {} but should be {}{context}", -loss, truths.log_z());

    let prediction = rules.predict(&[&example], &logits).unwrap();
    let flags = |(best, function): (&Vec<i64>, &generate::Function)| match function.kind {
        Kind::OneOf(_) => best.iter().flat_map(|&value| [value == 0, value == 1]).collect::<Vec<_>>(),
        _ => best.iter().map(|&value| value == 1).collect(),
    };
    let best: Vec<_> = prediction.best.iter().zip(&truths.case.functions[GIVENS..]).flat_map(flags).collect();
    truths.assert_answers(&prediction.marginals.concat(), &best, 1e-8);
    loss > 1e-8
}

#[test]
fn the_library_matches_the_interpreter() {
    let count = u64::from(cases(2000).cases);
    let constrained = (0..count).filter_map(Truths::new).filter(compare_library).count();
    assert!(constrained as u64 >= count / 10, "only {constrained} of {count} programs constrain anything");
}
