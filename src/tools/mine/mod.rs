//! `lensrc mine`: rules that the training labels keep far more often than chance would have it.

mod scenes;
mod spelling;
mod table;

use serde::Serialize;
use spelling::Spelling;

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::dataset::split::Split;
use crate::dataset::{Data, Dataset, row_labels, scene_labels};
use crate::lang::settings::TrainSettings;
use crate::project::{Project, Request};

/// The log likelihood ratio against chance that a rule must reach: about one false rule in 100,000 tries.
const SIGNIFICANCE: f64 = 10.0;
const LIGHTEST: f64 = 1.0;

#[derive(Clone, Copy, Debug)]
pub struct MineOptions {
    /// Give the LENSR paper's hard clauses instead: each triple implies a position seen with it.
    pub per_triple: bool,
    pub least_support: usize,
    pub least_confidence: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    pub name: String,
    pub formula: String,
    /// `None` for a hard rule.
    pub weight: Option<f64>,
    #[serde(flatten)]
    pub record: Record,
}

/// How a rule fares on the labels.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Record {
    /// How often its condition is met.
    pub support: usize,
    /// In what share of those its conclusion holds.
    pub confidence: f64,
    /// The share to expect if the condition made no difference.
    pub chance: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Mined {
    /// How many labelled examples were read.
    pub examples: usize,
    pub rules: Vec<Candidate>,
}

/// Reads only those examples of the training file whose labels `train` would see.
pub fn mine(request: &Request, options: MineOptions) -> Result<Mined> {
    let project = &Project::open_without_logic(request)?;
    let program = &project.program;
    let spelling = &mut Spelling::new(project);
    let refuse = |message: &str| Err(Diagnostic::error(Code::Declaration, request.rules.as_path(), message).into());
    match project.require_data()? {
        Data::Scenes(data) => {
            let mut scenes = labelled(data, &program.settings.train, |scene| scene_labels::is_labelled(program, scene));
            scenes.retain(|scene| scene.is_labelled && scene.objects.iter().all(|it| it.known_class().is_some()));
            Ok(Mined { examples: scenes.len(), rules: scenes::mine(project, &scenes, options, spelling)? })
        }
        Data::Table(_) if options.per_triple => refuse("only scenes have triples"),
        Data::Table(data) => {
            let rows = labelled(data, &program.settings.train, |row| row_labels::is_labelled(program, row));
            Ok(Mined { examples: rows.len(), rules: table::mine(program, &rows, options, spelling)? })
        }
        Data::Records(_) => refuse("rules can be mined from scenes and tables, but not from records"),
        Data::Text(_) => refuse("text has no labelled topics to mine rules from"),
    }
}

fn labelled<'a, E, V>(
    data: &'a Dataset<E, V>,
    settings: &TrainSettings,
    is_labelled: impl Fn(&E) -> bool,
) -> Vec<&'a E> {
    let mut numbers = Split::new(data, settings, is_labelled).with_labels();
    numbers.sort_unstable();
    numbers.into_iter().filter_map(|number| data.train.get(number)).collect()
}

impl Record {
    fn new(support: usize, kept: usize, chance: f64) -> Self {
        Self { support, confidence: kept as f64 / support.max(1) as f64, chance }
    }

    /// The log likelihood ratio of the labels, with the rule's confidence against chance.
    fn evidence(&self) -> f64 {
        let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
        self.support as f64 * (term(self.confidence, self.chance) + term(1.0 - self.confidence, 1.0 - self.chance))
    }

    /// The weight that would raise the odds of the conclusion from chance to the confidence, if the
    /// rule is worth proposing. `freedom` counts the choices that were fitted to the same labels.
    fn weight(&self, options: MineOptions, freedom: usize) -> Option<f64> {
        let log_odds = |share: f64| (share / (1.0 - share)).ln();
        let smoothed = (self.confidence * self.support as f64 + self.chance) / (self.support + 1) as f64;
        let weight = log_odds(smoothed) - log_odds(self.chance);
        let is_sound = self.support >= options.least_support
            && self.confidence >= options.least_confidence
            && self.evidence() >= SIGNIFICANCE + freedom as f64;
        (is_sound && weight >= LIGHTEST && weight.is_finite()).then(|| (10.0 * weight).round() / 10.0)
    }
}
