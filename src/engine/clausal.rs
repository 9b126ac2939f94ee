//! A part as plain clauses with no helper variables, which is the CNF that embedders can read.

use rustc_hash::FxHashMap;

use crate::compile::circuit::{Arithmetic, Gate};
use crate::ground::{Cost, Part, Prop};

/// Distributing `or` over `and` can take exponential space.
pub const MAX_CLAUSES: usize = 20_000;
/// Dropping subsumed clauses takes quadratic time.
const MOST_COMPARED: usize = 2_000;

/// Sorted inputs, one of which must hold.
type Clause = Vec<u32>;

/// A product of sums over a compiled part's inputs, or `None` if a constraint needs too many clauses.
/// The clauses of a weighted constraint also hold its penalty.
pub fn clausal(part: &Part) -> Option<Arithmetic> {
    let groups: usize = part.sizes.iter().sum();
    let mut circuit = Arithmetic::with_inputs(part.input_count());
    let firsts = part.first_inputs().chain([groups]).map(|first| first as u32).collect();
    let mut expander = Expander { firsts, shared: FxHashMap::default() };
    let mut penalties = groups as u32..;
    let mut sums = Vec::new();
    for (prop, cost) in &part.constraints {
        let penalty = if *cost == Cost::HARD { None } else { penalties.next() };
        for mut clause in without_subsumed(expander.clauses(prop)?) {
            clause.extend(penalty);
            sums.push(circuit.push(Gate::Sum, &clause));
        }
    }
    circuit.push(Gate::Product, &sums);
    Some(circuit)
}

struct Expander {
    /// The input of each variable's first group, and last their number.
    firsts: Vec<u32>,
    shared: FxHashMap<Prop, Vec<Clause>>,
}

impl Expander {
    fn clauses(&mut self, prop: &Prop) -> Option<Vec<Clause>> {
        match prop {
            Prop::Is(variable, groups) => {
                Some(vec![groups.iter().map(|group| self.firsts[variable.index()] + group as u32).collect()])
            }
            Prop::Iff(sides) => {
                let mut implies = |from: usize| {
                    let premise_fails = self.clauses(&sides[from].clone().negated())?;
                    let conclusion = self.clauses(&sides[1 - from])?;
                    self.or(&premise_fails, &conclusion)
                };
                Some([implies(0)?, implies(1)?].concat())
            }
            Prop::Shared(shared, sign) => {
                if !self.shared.contains_key(prop) {
                    let clauses = self.clauses(&shared.prop().clone().with_sign(*sign))?;
                    self.shared.insert(prop.clone(), clauses);
                }
                Some(self.shared[prop].clone())
            }
            Prop::AtLeast(wanted, items) => {
                // With few items allowed to fail, as in an `and`, few rows of this table are ever needed.
                // Entry f says that at most f of the items so far are false.
                let allowed = match (items.len() + 1).checked_sub(*wanted) {
                    Some(0) | None => return Some(vec![Vec::new()]),
                    Some(failures) => failures - 1,
                };
                let mut at_most: Vec<Vec<Clause>> = vec![Vec::new(); allowed + 1];
                for (done, item) in items.iter().enumerate() {
                    let item = self.clauses(item)?;
                    let still_needed = allowed.saturating_sub(items.len() - done - 1);
                    for failures in (still_needed..=allowed.min(done)).rev() {
                        let more = if failures == 0 { item.clone() } else { self.or(&item, &at_most[failures - 1])? };
                        at_most[failures].extend(more);
                        (at_most[failures].len() <= MAX_CLAUSES).then_some(())?;
                    }
                }
                at_most.pop()
            }
        }
    }

    fn or(&self, left: &[Clause], right: &[Clause]) -> Option<Vec<Clause>> {
        (left.len() * right.len() <= MAX_CLAUSES).then_some(())?;
        let joined = left.iter().flat_map(|left| right.iter().map(move |right| [&left[..], right].concat()));
        let tidied = joined.map(|mut clause| {
            clause.sort_unstable();
            clause.dedup();
            clause
        });
        Some(without_subsumed(tidied.filter(|clause| !self.always_holds(clause)).collect()))
    }

    fn always_holds(&self, clause: &Clause) -> bool {
        let variable = |input: u32| self.firsts.partition_point(|&first| first <= input) - 1;
        let mut by_variable = clause.chunk_by(|&left, &right| variable(left) == variable(right));
        by_variable.any(|inputs| {
            inputs.len() as u32 == self.firsts[variable(inputs[0]) + 1] - self.firsts[variable(inputs[0])]
        })
    }
}

fn without_subsumed(mut clauses: Vec<Clause>) -> Vec<Clause> {
    if clauses.len() > MOST_COMPARED {
        return clauses;
    }
    clauses.sort_by_key(Vec::len);
    let mut kept: Vec<Clause> = Vec::new();
    for clause in clauses {
        if !kept.iter().any(|shorter| shorter.iter().all(|input| clause.binary_search(input).is_ok())) {
            kept.push(clause);
        }
    }
    kept
}
