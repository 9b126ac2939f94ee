//! How a row's cells become the network's inputs. Saved models depend on this.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::check::program::Program;
use crate::check::settings::MlpModel;
use crate::data::table::{Header, Kind, Row};
use crate::data::{ColumnId, Lookup, Naming};
use crate::diagnostic::listed;
use crate::pipeline::Dataset;
use crate::progress::Progress;

/// A number further than this many standard deviations from the mean is cut off there.
const FURTHEST: f64 = 10.0;

/// With fewer rows, a column of distinct words may still be a real feature.
const FEWEST_ROWS_OF_NAMES: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    pub column: u32,
    #[serde(flatten)]
    coding: Coding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "coding", rename_all = "snake_case")]
enum Coding {
    /// An empty cell is read as the mean and, if training had any, also sets an input of its own.
    Number { mean: f64, scale: f64, flags_empty: bool },
    /// One input for each category that training had, in increasing order.
    Categories { seen: Vec<u32> },
}

/// The model's `inputs`, or else every column that is neither a label nor a row's name.
pub fn choose(
    program: &Program,
    model: &MlpModel,
    data: &Dataset<Row, Arc<Header>>,
    progress: &dyn Progress,
) -> Vec<Feature> {
    let header = &data.vocabulary;
    let fit = |column: u32| Feature {
        column,
        coding: Coding::fit(&header.kinds[column as usize], data.train.iter().map(|row| row.cell(ColumnId(column)))),
    };
    if let Some(names) = &model.columns {
        return names
            .iter()
            .filter_map(
                |(name, _)| if let Lookup::Found(column) = header.names.find(name) { Some(fit(column)) } else { None },
            )
            .collect();
    }
    let is_evidence = |&column: &u32| {
        program.columns[column as usize].naming != Naming::Hidden
            && !matches!(header.kinds[column as usize], Kind::Classes(_))
    };
    let is_name = |feature: &Feature| match &feature.coding {
        _ if header.names[feature.column].eq_ignore_ascii_case("id") => true,
        Coding::Categories { seen } => data.train.len() >= FEWEST_ROWS_OF_NAMES && 2 * seen.len() > data.train.len(),
        Coding::Number { .. } => false,
    };
    let (names, features): (Vec<_>, Vec<_>) =
        (0..header.kinds.len() as u32).filter(is_evidence).map(fit).partition(is_name);
    if !names.is_empty() {
        let names = listed(names.iter().map(|feature| &header.names[feature.column]), "and");
        progress.note(&format!(
            "not used as inputs, since they seem only to name rows: {names} (the model's `inputs` can list any column)"
        ));
    }
    features
}

/// A layer needs some input, so with no features it gets a constant.
pub fn width(features: &[Feature]) -> usize {
    let width = |feature: &Feature| match &feature.coding {
        Coding::Number { flags_empty, .. } => 1 + usize::from(*flags_empty),
        Coding::Categories { seen } => seen.len(),
    };
    features.iter().map(width).sum::<usize>().max(1)
}

pub fn encode(features: &[Feature], row: &Row) -> Vec<f32> {
    let mut inputs = Vec::with_capacity(features.len());
    for Feature { column, coding } in features {
        let cell = row.cell(ColumnId(*column));
        match coding {
            Coding::Number { mean, scale, flags_empty } => {
                inputs.push(if cell.is_nan() {
                    0.0
                } else {
                    ((cell - mean) / scale).clamp(-FURTHEST, FURTHEST) as f32
                });
                inputs.extend(flags_empty.then_some(f32::from(cell.is_nan())));
            }
            Coding::Categories { seen } => {
                inputs.extend(seen.iter().map(|&category| f32::from(f64::from(category) == cell)))
            }
        }
    }
    inputs.resize(inputs.len().max(1), 0.0);
    inputs
}

impl Coding {
    fn fit(kind: &Kind, cells: impl Iterator<Item = f64> + Clone) -> Self {
        let present = cells.clone().filter(|cell| !cell.is_nan());
        if matches!(kind, Kind::Categories(_)) {
            return Coding::Categories {
                seen: present.map(|cell| cell as u32).collect::<BTreeSet<_>>().into_iter().collect(),
            };
        }
        let count = present.clone().count().max(1) as f64;
        let mean = present.clone().map(|cell| cell / count).sum::<f64>();
        let deviation = present.clone().fold(0.0, |length: f64, cell| length.hypot(cell - mean)) / count.sqrt();
        // Standardising a flag that is rarely set would make it the loudest input.
        let is_flag = present.clone().all(|cell| cell == 0.0 || cell == 1.0);
        let is_constant = deviation <= 1e-12 * mean.abs() || !deviation.is_normal();
        Coding::Number {
            mean,
            scale: if is_flag || is_constant { 1.0 } else { deviation },
            flags_empty: cells.clone().any(f64::is_nan),
        }
    }
}
