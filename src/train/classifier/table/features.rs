//! How a row's cells become the network's inputs. Saved models depend on this.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::data::ColumnId;
use crate::data::table::{Kind, Row};
use crate::nn::Inputs;

/// A number further than this many standard deviations from the mean is cut off there.
const FURTHEST: f64 = 10.0;

/// A column with more categories than this gets learned vectors, in place of an input for each.
const MOST_SEPARATE_INPUTS: usize = 100;

/// In days: a day, a week and a year.
const PERIODS: [f64; 3] = [1.0, 7.0, 365.2425];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    pub column: u32,
    #[serde(flatten)]
    coding: Coding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "coding", rename_all = "snake_case")]
enum Coding {
    Number(Scaling),
    /// As a number, and then as a point on a circle for each of the [`PERIODS`].
    Date(Scaling),
    /// One input for each category that training had, in increasing order.
    Categories {
        seen: Vec<u32>,
    },
    /// The index of a learned vector. A column's vectors follow those of the column before.
    Vectors {
        count: u32,
    },
}

/// An empty cell is read as the mean and, if training had any, also sets an input of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Scaling {
    mean: f64,
    scale: f64,
    flags_empty: bool,
}

impl Feature {
    pub fn fit(column: ColumnId, train: &[Row]) -> Self {
        let cells = train.iter().map(|row| row.cell(column));
        let coding = match &train[0].table.header.kinds[column.index()] {
            Kind::Categories(names) | Kind::Values(names) if names.len() > MOST_SEPARATE_INPUTS => {
                Coding::Vectors { count: names.len() as u32 }
            }
            Kind::Categories(_) | Kind::Values(_) => {
                let mut seen: Vec<_> = cells.filter(|cell| !cell.is_nan()).map(|cell| cell as u32).collect();
                seen.sort_unstable();
                seen.dedup();
                Coding::Categories { seen }
            }
            Kind::Date => Coding::Date(Scaling::fit(cells)),
            _ => Coding::Number(Scaling::fit(cells)),
        };
        Self { column: column.0, coding }
    }
}

/// A layer needs some input, so with none that is a number it gets a constant.
pub fn width(features: &[Feature]) -> usize {
    let width = |feature: &Feature| match &feature.coding {
        Coding::Number(scaling) => scaling.width(),
        Coding::Date(scaling) => scaling.width() + 2 * PERIODS.len(),
        Coding::Categories { seen } => seen.len(),
        Coding::Vectors { .. } => 0,
    };
    features.iter().map(width).sum::<usize>().max(1)
}

pub fn vector_count(features: &[Feature]) -> usize {
    let count = |feature: &Feature| if let Coding::Vectors { count } = feature.coding { count as usize } else { 0 };
    features.iter().map(count).sum()
}

pub fn encode(features: &[Feature], row: &Row) -> Inputs {
    let mut numbers = Vec::with_capacity(features.len());
    let mut categories = Vec::new();
    let mut first_vector = 0;
    for Feature { column, coding } in features {
        let cell = row.cell(ColumnId(*column));
        match coding {
            Coding::Number(scaling) => scaling.encode(cell, &mut numbers),
            Coding::Date(scaling) => {
                scaling.encode(cell, &mut numbers);
                let angles = PERIODS.map(|period| TAU * (cell / period).fract());
                let points = angles.into_iter().flat_map(|angle| [libm::sin(angle), libm::cos(angle)]);
                numbers.extend(points.map(|number| if cell.is_nan() { 0.0 } else { number as f32 }));
            }
            Coding::Categories { seen } => {
                numbers.extend(seen.iter().map(|&category| f32::from(f64::from(category) == cell)))
            }
            Coding::Vectors { count } => {
                categories.extend((cell < f64::from(*count)).then(|| first_vector + cell as u32));
                first_vector += count;
            }
        }
    }
    numbers.resize(numbers.len().max(1), 0.0);
    Inputs { rows: 1, categories, features: numbers, ..Inputs::default() }
}

impl Scaling {
    fn fit(cells: impl Iterator<Item = f64> + Clone) -> Self {
        let present = cells.clone().filter(|cell| !cell.is_nan());
        let count = present.clone().count().max(1) as f64;
        let mean = present.clone().map(|cell| cell / count).sum::<f64>();
        let deviation = present.clone().fold(0.0, |length: f64, cell| length.hypot(cell - mean)) / count.sqrt();
        // Standardising a flag that is rarely set would make it the loudest input.
        let is_flag = present.clone().all(|cell| cell == 0.0 || cell == 1.0);
        let is_constant = deviation <= 1e-12 * mean.abs() || !deviation.is_normal();
        Self {
            mean,
            scale: if is_flag || is_constant { 1.0 } else { deviation },
            flags_empty: cells.clone().any(f64::is_nan),
        }
    }

    fn width(&self) -> usize {
        1 + usize::from(self.flags_empty)
    }

    fn encode(&self, cell: f64, numbers: &mut Vec<f32>) {
        let standardised = ((cell - self.mean) / self.scale).clamp(-FURTHEST, FURTHEST);
        numbers.push(if cell.is_nan() { 0.0 } else { standardised as f32 });
        numbers.extend(self.flags_empty.then_some(f32::from(cell.is_nan())));
    }
}
