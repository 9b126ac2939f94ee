//! Grounds examples on all threads, and files their parts in a catalog.

use super::logic::{conflicts, contradiction, first_error};
use crate::check::program::Program;
use crate::compile::{Budget, Exhausted};
use crate::data::Example;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::ground::{Grounder, Grounding, constraints, occurrence, pieces};
use crate::progress::Progress;
use crate::reason::{Catalog, Entry, Judge, Placement};

/// Examples grounded at once, which bounds the memory that their instances take.
const CHUNK: usize = 512;

/// For each distinct part: a few seconds.
const BUDGET: Budget = Budget { effort: 500_000_000, bytes: 512 << 20 };

/// What to do about a part that exceeds the compiler's budget.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TooLarge {
    Refuse,
    /// Leave it uncompiled, for local search.
    Allow,
}

pub struct Preparer<'p> {
    pub grounder: Grounder<'p>,
    pub catalog: Catalog,
    /// Parts are cut into pieces of this many variables, which only the embedder can use.
    pub piece_size: usize,
    /// Looks for contradictions in examples that no check has seen.
    pub judge: Option<Judge<'p>>,
}

impl<'p> Preparer<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { grounder: Grounder::new(program), catalog: Catalog::default(), piece_size: usize::MAX, judge: None }
    }

    /// `inspect` takes what else the caller needs from each grounding, which is then dropped.
    pub fn ground<E: Example, T: Send>(
        &mut self,
        examples: &[&E],
        progress: &dyn Progress,
        inspect: impl Fn(&E, &Grounding) -> T + Sync,
    ) -> Result<Vec<(Entry, T)>> {
        let program = self.grounder.program;
        let mut prepared = Vec::with_capacity(examples.len());
        for chunk in examples.chunks(CHUNK) {
            let grounded = first_error(chunk, |&example| {
                let grounding = self.grounder.ground(example)?;
                if let Some(rules) = self.judge.iter().flat_map(|judge| conflicts(program, judge, &grounding)).next() {
                    return Err(contradiction(&self.grounder, &rules, example, 0).into());
                }
                let groups = pieces(
                    constraints(program, &grounding.instances),
                    grounding.layout.variable_count(),
                    self.piece_size,
                );
                let occurrences: Vec<_> = groups.iter().map(|group| occurrence(group)).collect();
                Ok((inspect(example, &grounding), grounding.layout, occurrences))
            })?;
            prepared.extend(
                grounded.into_iter().map(|(extra, layout, occurrences)| (self.catalog.add(layout, occurrences), extra)),
            );
            progress.advance(chunk.len());
        }
        Ok(prepared)
    }

    /// Compiles the parts that are new. `entries` serve to name an example that is refused.
    pub fn compile<'a, E: Example + 'a>(
        &mut self,
        too_large: TooLarge,
        entries: impl Iterator<Item = (&'a E, &'a Entry)>,
    ) -> Result<()> {
        if too_large == TooLarge::Allow {
            self.catalog.compile(BUDGET);
            return Ok(());
        }
        self.catalog.compile_all(BUDGET).map_err(|(part, exhausted)| {
            let mut placements =
                entries.flat_map(|(example, entry)| entry.placements.iter().map(move |placement| (example, placement)));
            let (example, placement) =
                placements.find(|(_, placement)| placement.part == part).expect("every part came from an entry");
            let resource = if exhausted == Exhausted::Effort { "time" } else { "memory" };
            too_large_part(
                self.grounder.program,
                example,
                placement,
                &format!("compiling them takes too much {resource}"),
            )
            .help("loosen the rule, or train with `--logic embedding`, which cuts large parts into pieces")
            .into()
        })
    }
}

pub(super) fn too_large_part(
    program: &Program,
    example: &dyn Example,
    placement: &Placement,
    consequence: &str,
) -> Diagnostic {
    let (rule, count) = (&program.rules[placement.chief_rule], placement.variables.len());
    let message = format!(
        "the rule `{}` ties {count} predictions together in {}, and {consequence}",
        rule.name,
        example.describe()
    );
    Diagnostic::error(Code::Limit, &rule.span, message)
}
