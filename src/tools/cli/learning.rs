//! The commands that take a model: `train`, `predict`, `eval`, `apply` and `explain`.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Args, Subcommand, value_parser};
use serde_json::json;

use super::arguments::{DeviceName, LabelOptions, ProgramOptions};
use super::terminal::Terminal;
use super::{apply, entail};
use crate::base::diagnostic::{Error, Result, Severity};
use crate::base::progress::Progress;
use crate::base::stopwatch::Stopwatch;
use crate::data::{scenes, table, text};
use crate::lang::settings::Logic;
use crate::nn::{Device, DeviceChoice};
use crate::tools::report;
use crate::train::{self, Destination, InputFile, PredictOptions, Results};

#[derive(Subcommand)]
pub enum Command {
    /// Train the model that a rule file declares, then evaluate and save it
    Train(Train),

    /// Predict under the rules, as JSON Lines
    Predict {
        #[command(flatten)]
        input: Input,

        /// Ignore the rules, and give the bare network's answers
        #[arg(long)]
        raw: bool,

        /// How many values to rank for each term
        #[arg(long, value_name = "K", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
        top: u32,
    },

    /// Score a model with and without its rules, beside trivial baselines
    Eval(Input),
    /// Put the rules on another model's scores, and print what `predict` prints
    Apply(apply::Apply),
    /// Show which rules changed one example's prediction, and by how much
    #[command(
        override_usage = "lensrc explain --model DIR INPUT --example ID\n       lensrc explain RULES INPUT --example ID"
    )]
    Explain(Explain),
    /// Train and score an embedder on telling which assignments satisfy a formula
    Entail(entail::Entail),
    /// Print synthetic formulas for `entail`
    Formulas(entail::Formulas),
}

#[derive(Args)]
pub struct Train {
    /// The rule file
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,

    #[command(flatten)]
    program: ProgramOptions,

    /// Where to save the model [default: a new folder under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Replace a model that `--out` already holds
    #[arg(long, requires = "out")]
    overwrite: bool,

    /// Go on with an interrupted run: that of `--out`, or else the latest of this rule file
    #[arg(long)]
    resume: bool,
    /// How the rules take part in training [default: the file's, or embedding]
    #[arg(long, value_parser = PossibleValuesParser::new(Logic::NAMES.iter().map(|(name, _)| *name)))]
    logic: Option<String>,

    #[command(flatten)]
    labels: LabelOptions,
    /// Passes over the training examples
    #[arg(long, value_name = "N")]
    epochs: Option<u64>,
}

#[derive(Args)]
pub struct Input {
    /// A folder that `lensrc train` wrote
    #[arg(long, value_name = "DIR")]
    model: PathBuf,

    /// The examples
    #[arg(value_name = "INPUT")]
    path: PathBuf,

    #[command(flatten)]
    options: InputOptions,
}

#[derive(Args)]
pub struct InputOptions {
    /// The format of INPUT [default: by its extension, else that of the training data]
    #[arg(long, value_parser = PossibleValuesParser::new(format_names()))]
    format: Option<String>,
    /// The photographs, for a model that reads pixels [default: named as in training, beside INPUT]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// The features, for a model that reads them [default: named as in training, beside INPUT]
    #[arg(long, value_name = "FILE")]
    features: Option<PathBuf>,
}

#[derive(Args)]
pub struct Explain {
    /// A folder that `lensrc train` wrote
    #[arg(long, value_name = "DIR", conflicts_with_all = ["scored", "logits", "fit", "data", "overrides"])]
    model: Option<PathBuf>,

    /// With `--model` the examples, and otherwise the rule file
    #[arg(value_name = "FILE")]
    first: PathBuf,

    /// After a rule file, the examples with their scores, as for `apply`
    #[arg(value_name = "INPUT", required_unless_present = "model", conflicts_with_all = ["format", "images", "features"])]
    scored: Option<PathBuf>,

    /// The example's id, or else a row's number from 0
    #[arg(long, value_name = "ID")]
    example: String,

    #[command(flatten)]
    options: InputOptions,

    #[command(flatten)]
    scores: apply::ScoreOptions,
}

impl InputOptions {
    fn file(&self, path: &Path) -> InputFile {
        InputFile {
            path: path.to_owned(),
            format: self.format.clone(),
            images: self.images.clone(),
            features: self.features.clone(),
        }
    }
}

pub fn execute(command: &Command, device: DeviceName, terminal: &Terminal) -> Result<()> {
    let choice = match device {
        DeviceName::Auto => DeviceChoice::Auto,
        DeviceName::Cpu => DeviceChoice::Cpu,
        DeviceName::Cuda => DeviceChoice::Cuda,
    };
    let device = &Device::choose(choice)?;
    match command {
        Command::Train(options) => train(options, device, terminal),
        Command::Predict { input, raw, top } => {
            let mut model = train::load(&input.model, device)?;
            let options = PredictOptions { is_raw: *raw, top: *top as usize };
            model.predict_file(&input.options.file(&input.path), options, terminal, &mut |lines| terminal.write(lines))
        }
        Command::Eval(input) => evaluate(input, device, terminal),
        Command::Apply(options) => apply::execute(options, terminal),
        Command::Explain(options) => explain(options, device, terminal),
        Command::Entail(options) => entail::entail(options, device, terminal),
        Command::Formulas(options) => entail::formulas(options, terminal),
    }
}

fn train(options: &Train, device: &Device, terminal: &Terminal) -> Result<()> {
    let mut flags = options.labels.overrides();
    flags.extend(options.logic.as_ref().map(|logic| format!("train.logic={logic}")));
    flags.extend(options.epochs.map(|epochs| format!("train.epochs={epochs}")));
    let request = options.program.request(&options.rules, &flags)?;
    let runs = Path::new("runs");
    let name = options.rules.file_stem().unwrap_or_default().to_string_lossy();
    let destination = match (&options.out, options.resume) {
        (Some(folder), false) => Destination::at(folder, options.overwrite)?,
        (Some(folder), true) => Destination::resumed(folder)?,
        (None, false) => Destination::fresh(runs, &name)?,
        (None, true) => Destination::resumed(&train::latest_unfinished(runs, &name)?)?,
    };
    let report = train::train(&request, &destination, device, terminal)?;
    if let Results::Classifier(results) = &report
        && let Err(Error { mut diagnostics }) = destination.save_report(&report::page(results))
    {
        // The model is saved, and its results must still be printed.
        diagnostics.iter_mut().for_each(|diagnostic| diagnostic.severity = Severity::Warning);
        terminal.warn(&diagnostics);
    }
    terminal.result(&report, || report::training(&report))
}

fn evaluate(input: &Input, device: &Device, terminal: &Terminal) -> Result<()> {
    let mut stopwatch = Stopwatch::start();
    let mut model = train::load(&input.model, device)?;
    stopwatch.lap("load");
    let evaluation = model.evaluate_file(&input.options.file(&input.path), terminal)?;
    stopwatch.lap("evaluate");
    let mut result = json!({ "device": model.device(), "seconds": stopwatch.seconds });
    if let (Some(result), serde_json::Value::Object(more)) = (result.as_object_mut(), json!(evaluation)) {
        result.extend(more);
    }
    terminal.result(&result, || report::evaluation(&evaluation))
}

fn explain(options: &Explain, device: &Device, terminal: &Terminal) -> Result<()> {
    let Explain { first, example, .. } = options;
    let explanation = match (&options.model, &options.scored) {
        (Some(model), _) => {
            train::load(model, device)?.explain_example(&options.options.file(first), example, terminal)?
        }
        (None, Some(input)) => {
            let mut application = options.scores.open(first, input, terminal)?;
            super::apply::prepare(&mut application, terminal)?;
            application.explain(example)?
        }
        (None, None) => unreachable!("clap requires one of them"),
    };
    terminal.result(&explanation, || report::explain::text(&explanation))
}

fn format_names() -> indexmap::IndexSet<&'static str> {
    let scenes = scenes::Format::NAMES.iter().map(|(name, _)| *name);
    let tables = table::Format::NAMES.iter().map(|(name, _)| *name);
    scenes.chain(tables).chain(text::Format::NAMES.iter().map(|(name, _)| *name)).collect()
}
