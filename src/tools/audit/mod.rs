//! How the labels of one file agree with each rule.
//!
//! Every example is counted first. Only the worst for each rule are then examined again, and put into words.

mod count;
mod describe;
mod implied;
mod photographs;
mod trivial;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use count::{Counter, Subject};
pub use count::{Counts, Share};
use describe::Describe;
pub use describe::{Breach, LabelledBox, Offender};
use indexmap::IndexMap;
pub use photographs::Photograph;
use serde::Serialize;

use crate::base::diagnostic::{Code, Diagnostic, Error, Place, Result, Severity};
use crate::base::parallel::first_error;
use crate::base::progress::Progress;
use crate::dataset::{Data, Dataset};
use crate::engine::logic;
use crate::lang::program::{Program, RuleId};
use crate::project::{Project, Request};

/// Examples counted at once, which bounds the memory that their counts take.
const CHUNK: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    Valid,
    Test,
}

impl Split {
    pub const NAMES: &[(&str, Self)] = &[("train", Self::Train), ("valid", Self::Valid), ("test", Self::Test)];
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub split: Split,
    /// How many of the worst examples to keep for each rule.
    pub top: usize,
    pub reads_photographs: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    pub program: PathBuf,
    /// The data file, as the program names it.
    pub file: String,
    /// What an example is: "image" or "row".
    #[serde(skip)]
    pub noun: &'static str,
    /// Images without labels are left out.
    pub examples: usize,
    pub rules: Vec<RuleAudit>,
    /// Warnings, apart from those that are among a rule's notes.
    pub diagnostics: Vec<Diagnostic>,
    /// Those of the worst examples, by id.
    #[serde(skip)]
    pub photographs: IndexMap<String, Photograph>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleAudit {
    pub name: String,
    pub file: String,
    pub line: usize,
    pub formula: String,
    /// `None` for a hard rule.
    pub weight: Option<f64>,
    #[serde(flatten)]
    pub counts: Counts,
    /// `None` if the rule never applies, or the labels break it as often as they keep it.
    pub suggested_weight: Option<f64>,
    pub notes: Vec<Note>,
    pub worst: Vec<Offender>,
}

/// Why a rule does less than it seems to.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub code: Code,
    pub message: String,
}

pub fn audit(request: &Request, options: Options, progress: &dyn Progress) -> Result<Audit> {
    audit_project(&Project::open_without_logic(request)?, &request.rules, options, progress)
}

/// Hard rules that cannot hold are only a warning here, since the audit is what shows where they fail.
pub fn audit_project(project: &Project, rules: &Path, options: Options, progress: &dyn Progress) -> Result<Audit> {
    let program = &project.program;
    let data = project.require_data()?;
    let settings = program.settings.data.as_ref().expect("the data has been read");
    let key = Split::NAMES[options.split as usize].0;
    let Some((file, _)) = [&settings.train, &settings.valid, &settings.test][options.split as usize] else {
        return Err(
            Diagnostic::error(Code::MissingData, &settings.span, format!("the data has no `{key}` file")).into()
        );
    };
    let mut diagnostics = logic::check(program, &data.examples());
    if diagnostics.iter().any(|it| it.code == Code::Limit) {
        return Err(Error { diagnostics });
    }
    let mut audit = Audit {
        program: rules.to_owned(),
        file: file.clone(),
        noun: "",
        examples: 0,
        rules: Vec::new(),
        diagnostics: project.warnings.clone(),
        photographs: IndexMap::new(),
    };
    match data {
        Data::Scenes(data) => audit.count(program, data, options, progress)?,
        Data::Table(data) => audit.count(program, data, options, progress)?,
        Data::Records(data) => audit.count(program, data, options, progress)?,
        Data::Text(_) => {
            let message = "text has no labelled topics, so there is nothing to audit its rules against";
            let help = "`lensrc check` counts each rule's instances, and `lensrc train` those that the topics break";
            return Err(Diagnostic::error(Code::Declaration, &settings.span, message).help(help).into());
        }
    }
    let idle: Vec<_> = program.rule_ids().map(|id| take_note(program, id, &mut diagnostics)).collect();
    let implied = implied::notes(program, &data.examples(), |id| idle[id.index()].is_none());
    for ((rule, idle), implied) in audit.rules.iter_mut().zip(idle).zip(implied) {
        let is_explained = idle.as_ref().is_some_and(|note| note.code == Code::NeverFires);
        let is_unmet = !is_explained && rule.counts.instances.applies + rule.counts.false_on_evidence == 0;
        let message = format!("never applies: the labels of no {} meet its condition", audit.noun);
        rule.notes.extend(
            [idle, implied, is_unmet.then_some(Note { code: Code::NeverFires, message })].into_iter().flatten(),
        );
    }
    audit.diagnostics.extend(diagnostics.into_iter().map(|it| Diagnostic { severity: Severity::Warning, ..it }));
    if options.reads_photographs {
        let ids = audit.rules.iter().flat_map(|rule| &rule.worst).map(|offender| offender.example.as_str());
        audit.photographs = photographs::read(project, ids, &mut audit.diagnostics);
    }
    Ok(audit)
}

impl Audit {
    fn count<E: Describe>(
        &mut self,
        program: &Program,
        data: &Dataset<E, E::Vocabulary>,
        Options { split, top, .. }: Options,
        progress: &dyn Progress,
    ) -> Result<()> {
        let file = [Some(&data.train), data.valid.as_ref(), data.test.as_ref()][split as usize];
        let examples: Vec<_> = file.into_iter().flatten().filter(|example| example.is_labelled(program)).collect();
        let stand_ins = count::StandIns::new(program);
        let counter = Counter::new(program, &stand_ins);
        let mut totals = vec![Counts::default(); program.rules.len()];
        // For each rule, its faults in an example, then the faults of all rules there, then the example.
        let mut worst = vec![Vec::new(); program.rules.len()];
        progress.begin("auditing", examples.len());
        for (number, chunk) in examples.chunks(CHUNK).enumerate() {
            let counted = first_error(chunk, |&example| {
                let subject = Subject::new(program, example)?;
                program.rule_ids().map(|id| counter.count(id, &subject, &mut |_| {})).collect::<Result<Vec<_>>>()
            })?;
            for (index, counts) in (number * CHUNK..).zip(counted) {
                let overall: usize = counts.iter().map(Counts::faults).sum();
                for ((total, worst), counts) in totals.iter_mut().zip(&mut worst).zip(counts) {
                    worst.extend((counts.faults() > 0).then_some((Reverse((counts.faults(), overall)), index)));
                    total.add(counts);
                }
            }
            for worst in &mut worst {
                worst.sort_unstable();
                worst.truncate(top);
            }
            progress.advance(chunk.len());
        }
        for ((id, counts), worst) in program.rule_ids().zip(totals).zip(worst) {
            let rule = &program.rules[id];
            self.rules.push(RuleAudit {
                name: rule.name.clone(),
                file: rule.span.source.name.clone(),
                line: rule.span.line_and_column().0,
                formula: rule.source.text().to_owned(),
                weight: (!rule.is_hard()).then_some(rule.weight),
                suggested_weight: suggested_weight(counts.instances),
                counts,
                notes: Vec::new(),
                worst: first_error(&worst, |&(_, at)| {
                    describe::offender(&counter, id, examples[at], &data.vocabulary)
                })?,
            });
        }
        (self.noun, self.examples) = (E::NOUN, examples.len());
        self.diagnostics.extend(trivial::warning(program, &self.program, &examples)?);
        Ok(())
    }
}

/// The log odds that the labels keep the rule where it applies, with one added to each side.
fn suggested_weight(Share { applies, broken }: Share) -> Option<f64> {
    let odds = (applies - broken + 1) as f64 / (broken + 1) as f64;
    Some((10.0 * odds.ln()).round() / 10.0).filter(|&weight| weight > 0.0)
}

/// Moves the warning that rule `id` is idle, if there is one, out of `diagnostics`.
fn take_note(program: &Program, id: RuleId, diagnostics: &mut Vec<Diagnostic>) -> Option<Note> {
    let rule = &program.rules[id];
    let at = diagnostics.iter().position(|it| !it.is_error() && it.place == Place::from(&rule.span))?;
    let Diagnostic { code, message, labels, .. } = diagnostics.remove(at);
    let says = message.trim_start_matches(&format!("the rule `{}` ", rule.name)).to_owned();
    Some(Note { code, message: labels.iter().fold(says, |says, (_, why)| format!("{says}: {why}")) })
}
