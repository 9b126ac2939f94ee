//! Results as text for people.

pub mod audit;
#[cfg(feature = "neural")]
mod classifier;
#[cfg(feature = "neural")]
pub mod entail;
#[cfg(feature = "neural")]
pub mod explain;
pub mod mine;
pub mod stages;
mod table;
#[cfg(feature = "neural")]
mod topics;

#[cfg(feature = "neural")]
pub use classifier::page;
pub use table::table;

use crate::topics::RulePlan;
#[cfg(feature = "neural")]
use crate::train::{Findings, Results};

#[cfg(feature = "neural")]
pub fn training(results: &Results) -> String {
    match results {
        Results::Classifier(report) => classifier::training(report),
        Results::Topics(report) => topics::training(report),
        Results::Finished { model } => format!("The run in {} has finished already.\n", model.display()),
    }
}

#[cfg(feature = "neural")]
pub fn evaluation(findings: &Findings) -> String {
    match findings {
        Findings::Classifier(evaluation) => classifier::evaluation(evaluation),
        Findings::Topics(evaluation) => topics::evaluation(evaluation),
    }
}

/// How each rule of a text program will be summed.
pub fn plans(plans: &[RulePlan]) -> String {
    let mut rows = vec![["rule", "instances", "plan"].map(str::to_owned).to_vec()];
    rows.extend(plans.iter().map(|plan| vec![plan.rule.clone(), format!("{:.0}", plan.instances), plan.plan.clone()]));
    if plans.is_empty() { String::new() } else { table(&rows) }
}
