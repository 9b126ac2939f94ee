//! What the command line accepts.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

use crate::base::diagnostic::Result;
use crate::lang::syntax::parse_override;
use crate::project::Request;
use crate::tools::init::Template;

/// Teach models what people already know, with weighted logical and spatial rules.
#[derive(Parser)]
#[command(name = "lensrc", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,

    /// Where networks run; `auto` takes a GPU, if there is one, for pixels and wide layers
    #[arg(long, global = true, value_enum, default_value_t = DeviceName::Auto)]
    pub device: DeviceName,

    /// How many threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DeviceName {
    Auto,
    Cpu,
    Cuda,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a small example that trains as it stands
    Init {
        #[arg(value_name = "DIR")]
        folder: PathBuf,

        /// The kind of data
        #[arg(long, default_value = "scenes", value_parser = one_of(Template::NAMES))]
        template: Template,
    },

    /// Report every syntax, name, type and logic problem in a rule file
    Check {
        #[arg(value_name = "FILE")]
        rules: PathBuf,

        #[command(flatten)]
        program: ProgramOptions,
    },

    /// Compile DIMACS, or the hard rules of a rule file, to d-DNNF and count its models
    Compile(super::compile::Compile),
    /// Print rules that the training labels keep, with weights, as source
    Mine(super::mine::Mine),
    #[command(flatten)]
    Authoring(super::authoring::Command),

    #[cfg(feature = "neural")]
    #[command(flatten)]
    Learning(super::learning::Command),
}

#[derive(Args)]
pub struct ProgramOptions {
    /// The folder that the data's paths start from [default: the rule file's]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// Change any setting, as in `--set train.logic_weight=0.5`
    #[arg(long = "set", value_name = "BLOCK.KEY=VALUE")]
    overrides: Vec<String>,
}

impl ProgramOptions {
    /// `more` holds the overrides that other flags stand for.
    pub fn request(&self, rules: &Path, more: &[String]) -> Result<Request> {
        let overrides = self.overrides.iter().chain(more).map(|text| parse_override(text)).collect::<Result<_>>()?;
        Ok(Request { rules: rules.to_owned(), data: self.data.clone(), overrides })
    }
}

#[derive(Args)]
pub struct LabelOptions {
    /// Keep the labels of this share of the training examples; the rest feed only the logic loss
    #[arg(long, value_name = "FRACTION")]
    labelled: Option<f64>,
    /// Fixes the split, the first weights and the order of examples
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl LabelOptions {
    pub fn overrides(&self) -> Vec<String> {
        let labelled = self.labelled.map(|share| format!("train.labelled={share}"));
        labelled.into_iter().chain(self.seed.map(|seed| format!("train.seed={seed}"))).collect()
    }
}

pub fn one_of<T: Copy + Send + Sync + 'static>(
    options: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let option = |chosen: String| options.iter().find(|(name, _)| *name == chosen).expect("clap offers only these").1;
    PossibleValuesParser::new(options.iter().map(|(name, _)| *name)).map(option)
}
