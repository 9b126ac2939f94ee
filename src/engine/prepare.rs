//! Grounds examples on all threads, and files their parts in a catalog.

use std::sync::Arc;

use super::logic::{conflicts, contradiction};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::parallel::first_error;
use crate::base::progress::Progress;
use crate::compile::{Budget, Exhausted};
use crate::data::Example;
use crate::engine::{Catalog, Consistency, Entry, Placement, Query, World, best_world};
use crate::ground::{Grounder, Grounding, Occurrence, constraints, occurrence, occurrence_for_learning, pieces};
use crate::lang::program::Program;
use crate::lang::settings::TrainSettings;

/// Examples grounded at once, which bounds the memory that their instances take.
const CHUNK: usize = 512;

/// How an example's instances are divided up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// Into independent parts, for exact reasoning.
    Parts,
    /// Into overlapping pieces of this many variables, for the embedder.
    Pieces(usize),
    /// Into single instances, for the fuzzy loss.
    Instances,
    /// Not at all, where only the layout is needed.
    Nothing,
}

impl Cut {
    pub fn apply(self, program: &Program, grounding: &Grounding, is_for_learning: bool) -> Vec<Occurrence> {
        let all = constraints(program, &grounding.instances);
        let variables = grounding.layout.variable_count();
        let groups = match self {
            Cut::Parts => pieces(all, variables, usize::MAX),
            Cut::Pieces(size) => pieces(all, variables, size),
            Cut::Instances => all.into_iter().map(|constraint| vec![constraint]).collect(),
            Cut::Nothing => Vec::new(),
        };
        let canonical = if is_for_learning { occurrence_for_learning } else { occurrence };
        groups.iter().map(|group| canonical(group)).collect()
    }
}

impl TrainSettings {
    /// For compiling one part.
    pub fn budget(&self) -> Budget {
        Budget::of(self.compile_seconds, self.compile_megabytes)
    }
}

pub struct Preparer<'p> {
    pub grounder: Grounder<'p>,
    pub catalog: Catalog,
    cut: Cut,
    /// Keeps each weighted rule's penalties apart, so that its weight can change.
    pub is_for_learning: bool,
    /// Looks for contradictions in examples that no check has seen.
    pub consistency: Option<Consistency<'p>>,
}

impl<'p> Preparer<'p> {
    pub fn new(program: &'p Program, cut: Cut) -> Self {
        Self {
            grounder: Grounder::new(program),
            catalog: Catalog::default(),
            cut,
            is_for_learning: false,
            consistency: None,
        }
    }

    /// `inspect` takes what else the caller needs from each grounding, which is then dropped.
    pub fn ground<E: Example, T: Send>(
        &mut self,
        examples: &[&E],
        progress: &dyn Progress,
        inspect: impl Fn(&E, &Arc<Grounding>) -> Result<T> + Sync,
    ) -> Result<Vec<(Arc<Entry>, T)>> {
        let mut prepared = Vec::with_capacity(examples.len());
        for chunk in examples.chunks(CHUNK) {
            let firsts = self.grounder.representatives(chunk.iter().map(|&example| example as &dyn Example));
            let distinct: Vec<_> = (0..chunk.len()).filter(|&index| firsts[index] == index).collect();
            let grounded = first_error(&distinct, |&index| self.ground_one(chunk[index]))?;
            let mut known = vec![None; chunk.len()];
            for (&index, (grounding, occurrences)) in distinct.iter().zip(grounded) {
                known[index] =
                    Some((Arc::new(self.catalog.add(grounding.layout.clone(), occurrences)), Arc::new(grounding)));
            }
            let examples: Vec<_> = chunk.iter().zip(firsts.iter().flat_map(|&first| &known[first])).collect();
            prepared.extend(first_error(&examples, |(example, (entry, grounding))| {
                Ok((entry.clone(), inspect(example, grounding)?))
            })?);
            progress.advance(chunk.len());
        }
        Ok(prepared)
    }

    fn ground_one(&self, example: &dyn Example) -> Result<(Grounding, Vec<Occurrence>)> {
        let grounding = ground_consistently(&self.grounder, self.consistency.as_ref(), example)?;
        let occurrences = self.cut.apply(self.grounder.program, &grounding, self.is_for_learning);
        Ok((grounding, occurrences))
    }

    /// Compiles the parts that are new, leaving any that is too large to local search.
    pub fn compile_what_fits(&mut self) {
        self.catalog.compile(self.grounder.program.settings.train.budget());
    }

    /// Gives every new part a circuit, or fails. `entries` serve to name the example.
    pub fn compile<'a, E: Example + 'a>(&mut self, entries: impl Iterator<Item = (&'a E, &'a Entry)>) -> Result<()> {
        if self.cut == Cut::Instances {
            self.catalog.relax();
            return Ok(());
        }
        if matches!(self.cut, Cut::Pieces(_)) {
            self.compile_what_fits();
            self.catalog.relax_failures();
            return Ok(());
        }
        self.catalog.compile_all(self.grounder.program.settings.train.budget()).map_err(|(part, exhausted)| {
            let mut placements =
                entries.flat_map(|(example, entry)| entry.placements.iter().map(move |placement| (example, placement)));
            let (example, placement) =
                placements.find(|(_, placement)| placement.part == part).expect("every part came from an entry");
            let (resource, setting) = if exhausted == Exhausted::Effort {
                ("time", "compile_seconds")
            } else {
                ("memory", "compile_megabytes")
            };
            let remedy = if self.is_for_learning { "turn off `learn_weights` and train" } else { "train" };
            too_large_part(
                self.grounder.program,
                &example.describe(),
                placement,
                &format!("compiling them takes too much {resource}"),
            )
            .help(format!("{remedy} with `--logic fuzzy`, which compiles nothing, or raise `train.{setting}`"))
            .into()
        })
    }
}

/// With a `consistency`, hard rules that contradict each other in this example are an error.
pub fn ground_consistently(
    grounder: &Grounder,
    consistency: Option<&Consistency>,
    example: &dyn Example,
) -> Result<Grounding> {
    let grounding = grounder.ground(example)?;
    match consistency.iter().flat_map(|consistency| conflicts(grounder.program, consistency, &grounding)).next() {
        Some(rules) => Err(contradiction(grounder, &rules, example, 0).into()),
        None => Ok(grounding),
    }
}

/// `describe` names the example of a query, given its place.
pub fn best_worlds(
    program: &Program,
    catalog: &Catalog,
    queries: &[Query],
    describe: impl Fn(usize) -> String + Sync,
) -> Result<Vec<World>> {
    first_error(&queries.iter().enumerate().collect::<Vec<_>>(), |&(number, &query)| {
        let consequence = "no world that keeps the hard rules was found in time";
        Ok(best_world(catalog, query)
            .map_err(|placement| too_large_part(program, &describe(number), placement, consequence))?)
    })
}

pub fn too_large_part(program: &Program, example: &str, placement: &Placement, consequence: &str) -> Diagnostic {
    let rule = &program.rules[placement.chief_rule];
    let count = placement.variables.len();
    let message = format!("the rule `{}` ties {count} predictions together in {example}, and {consequence}", rule.name);
    Diagnostic::error(Code::Limit, &rule.span, message)
}
