//! The `entail` and `formulas` commands.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, value_parser};

use super::arguments::one_of;
use super::terminal::Terminal;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::entail::{Family, Violating, generate};
use crate::lang::settings::{GraphNetwork, PaperSettings, Shape};
use crate::nn::Device;
use crate::project::InputFiles;
use crate::tools::entail::EntailSettings;
use crate::tools::output::{Output, OutputKind};
use crate::tools::report;

const EMBEDDERS: &[(&str, Option<GraphNetwork>)] =
    &[("moments", None), ("gcn", Some(GraphNetwork::Gcn)), ("treelstm", Some(GraphNetwork::TreeLstm)), ("gated", None)];

#[derive(Args)]
pub struct Entail {
    /// One formula on each line, such as `Or(And(a, b), Not(c))`
    #[arg(value_name = "FORMULAS")]
    path: PathBuf,
    /// `moments` (also accepted as `gated`) is a fixed vector of exact parity moments; the others are the LENSR paper's
    #[arg(long, default_value = "moments", value_parser = one_of(EMBEDDERS))]
    embedder: std::option::Option<GraphNetwork>,
    /// The form of the formulas that `gcn` and `treelstm` read
    #[arg(long, default_value = "ddnnf", value_parser = one_of(Shape::NAMES))]
    graph: Shape,
    /// Give `gcn` weights for each type of node (HE)
    #[arg(long)]
    heterogeneous: bool,
    /// Add the semantic regulariser to the loss of `gcn` (SR), with this weight [paper: 0.1]
    #[arg(long, value_name = "WEIGHT", default_value_t = 0.0, value_parser = weight)]
    regulariser: f64,
    /// The size of an embedding [default: 256 for `moments`, else 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(2..=4096))]
    channels: Option<u16>,
    /// How long `gcn` and `treelstm` are trained
    #[arg(long, value_name = "N", default_value_t = 2000)]
    steps: u32,
    /// Violating assignments are one flip from a satisfying one, or random
    #[arg(long, default_value = "near", value_parser = one_of(&[("near", Violating::Near), ("random", Violating::Random)]))]
    violating: Violating,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Write a page that plots convergence, and distance against satisfaction
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Formulas {
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: u32,
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u32).range(1..))]
    variables: u32,
    /// How deep `And` and `Or` are nested
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u8).range(..=24))]
    depth: u8,
    /// Give random 3-CNF instead, with this many clauses, as in `50` or `40-60`
    #[arg(long, value_name = "N", conflicts_with = "depth", value_parser = counts)]
    clauses: Option<RangeInclusive<usize>>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
}

fn weight(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|weight| (0.0..=1e6).contains(weight)).ok_or("expected a number from 0 to 1e6")
}

fn counts(text: &str) -> std::result::Result<RangeInclusive<usize>, &'static str> {
    let (fewest, most) = text.split_once('-').unwrap_or((text, text));
    match (fewest.trim().parse(), most.trim().parse()) {
        (Ok(fewest @ 1..), Ok(most @ ..=1_000_000)) if fewest <= most => Ok(fewest..=most),
        _ => Err("expected a number from 1 to 1000000, or two joined by `-`"),
    }
}

pub fn formulas(options: &Formulas, terminal: &Terminal) -> Result<()> {
    let family = options.clauses.clone().map_or(Family::Nested(options.depth.into()), Family::Clauses);
    let mut formulas = generate(family, options.variables as usize, options.seed.into()).take(options.count as usize);
    formulas.try_for_each(|formula| terminal.write((formula + "\n").as_bytes()))
}

pub fn entail(options: &Entail, device: &Device, terminal: &Terminal) -> Result<()> {
    let &Entail { embedder, graph, heterogeneous, regulariser, .. } = options;
    let misuse = match embedder {
        None if graph != Shape::Ddnnf => Some("`--graph` needs `--embedder gcn` or `treelstm`"),
        None | Some(GraphNetwork::TreeLstm) if heterogeneous || regulariser > 0.0 => {
            Some("`--heterogeneous` and `--regulariser` need `--embedder gcn`")
        }
        _ => None,
    };
    if let Some(misuse) = misuse {
        let place = Place::File { name: crate::lang::syntax::COMMAND_LINE.to_owned(), line_and_column: None };
        return Err(Diagnostic::error(Code::Setting, place, misuse).into());
    }
    let settings = EntailSettings {
        paper: embedder.map(|network| PaperSettings { network, graph, heterogeneous, regulariser }),
        channels: options.channels.map_or(if embedder.is_some() { 100 } else { 256 }, usize::from),
        steps: options.steps as usize,
        violating: options.violating,
        seed: options.seed.into(),
    };
    let inputs = InputFiles::new([options.path.clone()]);
    let page = options.html.as_deref().map(|path| Output::claim(path, OutputKind::Page, &inputs)).transpose()?;
    let report = crate::tools::entail::entail(&options.path, settings, device, terminal)?;
    if let Some(page) = page {
        page.write(|file| file.write_all(report::entail::page(&report).as_bytes()))?;
    }
    terminal.result(&report, || report::entail::text(&report))
}
