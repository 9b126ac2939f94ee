//! The two exact ways from a part to a circuit, and the choice between them.
//!
//! Elimination costs what its tables hold, which is known beforehand. A search over clauses may cost far less, where
//! hard rules leave few worlds, or far more. So narrow parts are eliminated at once, and on wider ones that would
//! fit the budget, the search first gets a few times the effort that elimination would take.

use serde::Serialize;

use super::eliminate::{Eliminated, Plan, with_counters, without_counters};
use super::encode::Encoding;
use crate::compile::circuit::Arithmetic;
use crate::compile::{Budget, Exhausted, compile};
use crate::ground::Part;

/// For each entry of elimination's tables.
const SEARCH_EFFORT_AN_ENTRY: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Clauses,
    Elimination,
}

/// The circuit's inputs are the value groups of each variable in turn, then the penalties.
pub fn exact_circuit(part: &Part, budget: Budget) -> Result<(Route, Arithmetic), Exhausted> {
    let search = |effort| by_clauses(part, Budget { effort, ..budget }).map(|circuit| (Route::Clauses, circuit));
    let plan = Plan::new(part, budget);
    if plan.as_ref().is_none_or(|plan| !plan.is_narrow)
        && let Some(circuit) = by_counting(part, budget)
    {
        return Ok((Route::Elimination, circuit));
    }
    let Some(plan) = plan else { return search(budget.effort) };
    let first_effort = budget.effort.min(SEARCH_EFFORT_AN_ENTRY.saturating_mul(plan.entries as u64));
    let is_narrow = plan.is_narrow;
    if !is_narrow && let Ok(found) = search(first_effort) {
        return Ok(found);
    }
    let Ok(eliminated) = Eliminated::new(part, plan, budget) else { return search(budget.effort) };
    if eliminated.core_forbids_pairs()
        && let Ok(found) = search(first_effort)
    {
        return Ok(found);
    }
    Ok((Route::Elimination, eliminated.finish()))
}

pub fn by_clauses(part: &Part, budget: Budget) -> Result<Arithmetic, Exhausted> {
    let Encoding { cnf, inputs, .. } = Encoding::new(part)?;
    let mut by_literal = vec![None; 2 * cnf.variable_count()];
    inputs.iter().enumerate().for_each(|(input, lit)| by_literal[lit.index()] = Some(input as u32));
    Ok(Arithmetic::new(&compile(&cnf, budget)?, inputs.len(), |lit| by_literal[lit.index()]))
}

/// `None` if the part has no [`Plan`], or exceeds the budget.
pub fn by_elimination(part: &Part, budget: Budget) -> Option<Arithmetic> {
    Some(Eliminated::new(part, Plan::new(part, budget)?, budget).ok()?.finish())
}

/// Elimination with counters in place of wide constraints. `None` unless that leaves the part narrow.
pub fn by_counting(part: &Part, budget: Budget) -> Option<Arithmetic> {
    let counted = with_counters(part)?;
    let plan = Plan::with_counters(&counted, part.sizes.len(), budget).filter(|plan| plan.is_narrow)?;
    Some(without_counters(&Eliminated::new(&counted, plan, budget).ok()?.finish(), part))
}
