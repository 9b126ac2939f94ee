//! Examples given as plain values, and what is kept of them once they are grounded.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bad_input;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result, closest, counted, listed};
use crate::data::scenes::{self, NO_CLASS, Scene, Vocabulary, box_fault};
use crate::data::table::{Header, Kind, date, is_missing};
use crate::data::{self, ColumnId, Labels, Lookup};
use crate::engine::Grounded;
use crate::ground::{Label, Layout};
use crate::lang::program::PredictId;

/// More would have more values to predict than an example may, and listing their pairs could fill the memory.
const MAX_OBJECTS_IN_ALL_PAIRS: u32 = 4000;

/// What the four numbers of a box are. y grows downward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BoxOrder {
    /// Left, top, right, bottom.
    #[default]
    Xyxy,
    /// Left, top, width, height, as in COCO.
    Xywh,
    /// The centre, then width and height.
    Cxcywh,
    Yxyx,
    /// Top, bottom, left, right, as in VRD.
    Yyxx,
}

impl BoxOrder {
    fn edges(self, [a, b, c, d]: [f64; 4]) -> [f64; 4] {
        match self {
            Self::Xyxy => [a, b, c, d],
            Self::Xywh => [a, b, a + c, b + d],
            Self::Cxcywh => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
            Self::Yxyx => [b, a, d, c],
            Self::Yyxx => [c, a, d, b],
        }
    }
}

/// A value of a column or, for an object, its class.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// For a class or a category, its index. For a flag, 0 or 1. NaN is an empty cell.
    Number(f64),
    Name(String),
}

impl Cell {
    pub(super) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Number(number) => (*number).into(),
            Self::Name(name) => name.as_str().into(),
        }
    }
}

impl From<&str> for Cell {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<u32> for Cell {
    fn from(index: u32) -> Self {
        Self::Number(index.into())
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Self::Number(flag.into())
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub class: Cell,
    /// In the order that the setup declares.
    pub edges: [f64; 4],
    /// The probability that the object is there.
    pub score: f64,
}

impl Object {
    pub fn new(class: impl Into<Cell>, edges: [f64; 4]) -> Self {
        Self { class: class.into(), edges, score: 1.0 }
    }
}

/// An example with the rules grounded on it. Keep it, and later epochs need not ground it again.
#[derive(Clone)]
pub struct Example {
    /// Tells apart the rules that grounded it.
    pub(super) owner: u64,
    pub(crate) grounded: Arc<Grounded>,
    /// Those that a record holds. A bad one is an error only if they are asked for.
    pub(super) labels: Option<Result<Vec<Label>>>,
}

impl Example {
    pub(crate) fn layout(&self) -> &Layout {
        &self.grounded.grounding.layout
    }

    /// The subject and object of each row of logits.
    pub fn pairs(&self) -> &[[u32; 2]] {
        self.layout().pairs()
    }

    /// The arguments of each row of logits of the `predict` at this place.
    pub fn terms(&self, predict: usize) -> impl Iterator<Item = Vec<u32>> {
        let id = PredictId::new(predict);
        (0..self.layout().block(id).rows).map(move |row| self.layout().arguments(id, row))
    }

    /// How many logits it has for each `predict`.
    pub fn logit_counts(&self) -> impl Iterator<Item = usize> {
        self.layout().predicted().iter().map(|block| block.rows * block.width)
    }
}

/// With no `pairs`, every ordered pair of different objects is listed.
pub(super) fn scene(
    id: String,
    objects: &[Object],
    pairs: Option<&[[u32; 2]]>,
    names: &Vocabulary,
    order: BoxOrder,
    is_class_predicted: bool,
) -> Result<Scene> {
    let object = |(at, Object { class, edges, score }): (usize, &Object)| {
        let place = || format!("image `{id}`, object {at}");
        let edges = order.edges(*edges);
        let fault = match edges.iter().any(|edge| edge.is_nan()) {
            true => Some("holds NaN".to_owned()),
            false => {
                box_fault(edges, "").and_then(|_| box_fault(edges, &format!("declared as {order:?}").to_lowercase()))
            }
        };
        if let Some(fault) = fault {
            return Err(bad_input(format!("{}: its box {fault}", place())));
        }
        if !(0.0..=1.0).contains(score) {
            return Err(bad_input(format!(
                "{}: its score is {score}, but a score is a probability from 0 to 1",
                place()
            )));
        }
        let class = match class {
            Cell::Number(empty) if empty.is_nan() && is_class_predicted => NO_CLASS,
            _ => index(class, "class", &names.classes, &place)?,
        };
        Ok(scenes::Object { class, edges, score: *score })
    };
    let (objects, count) = (objects.iter().enumerate().map(object).collect::<Result<_>>()?, objects.len() as u32);
    if pairs.is_none() && count > MAX_OBJECTS_IN_ALL_PAIRS {
        return Err(bad_input(format!(
            "image `{id}` has {count} objects, and at most {MAX_OBJECTS_IN_ALL_PAIRS} can all be paired"
        )));
    }
    let all = || data::distinct_pairs(count as usize).collect();
    let pairs = pairs.map_or_else(all, <[_]>::to_vec);
    if let Some(pair) = pairs.iter().find(|pair| pair.iter().any(|&end| end >= count)) {
        let size = counted(count as usize, "object");
        return Err(bad_input(format!("image `{id}`: the pair {pair:?} is out of range, with {size} counted from 0")));
    }
    let scene = Scene::new(id, objects, None, &pairs);
    match pairs.iter().enumerate().find(|&(at, pair)| scene.pairs.get(at) != Some(pair)) {
        Some((_, pair)) => Err(bad_input(format!(
            "image `{}`: the pair {pair:?} is listed twice, but has one row of logits",
            scene.id
        ))),
        None => Ok(scene),
    }
}

fn index(cell: &Cell, what: &str, labels: &Labels, place: &dyn Fn() -> String) -> Result<u32> {
    let (cause, similar) = match cell {
        Cell::Number(index) if index.fract() == 0.0 && (0.0..labels.len() as f64).contains(index) => {
            return Ok(*index as u32);
        }
        Cell::Number(index) => {
            (format!("the {what} {index} is no index among {}, counted from 0", counted(labels.len(), "name")), None)
        }
        Cell::Name(name) => match labels.find(name) {
            Lookup::Found(index) => return Ok(index),
            Lookup::Ambiguous(several) => (format!("the {what} `{name}` could be {}", listed(several, "or")), None),
            Lookup::Missing => (format!("unknown {what} `{name}`"), closest(name, labels.names())),
        },
    };
    let shown = labels.names().iter().take(20);
    let more = if labels.len() > 20 { ", among others" } else { "" };
    let error = Diagnostic::error(Code::Data, Place::Nowhere, format!("{}: {cause}", place()));
    Err(error.help(format!("expected {}{more}", listed(shown, "or"))).suggest(similar).into())
}

/// A row of a table, of which a program without evidence has one with no cells.
pub(super) struct Row<'a> {
    id: String,
    header: &'a Header,
    cells: Vec<Option<f64>>,
}

impl<'a> Row<'a> {
    /// Categories that came `from_training` may be joined by others, unlike those that the caller listed.
    pub fn new(id: String, given: &[(&str, Cell)], header: &'a Header, from_training: bool) -> Result<Self> {
        let (mut cells, place) = (vec![None; header.kinds.len()], || format!("row {id}"));
        for (name, cell) in given {
            let column = index(&Cell::from(*name), "column", &header.names, &place)? as usize;
            cells[column] = Some(match (&header.kinds[column], cell) {
                (_, Cell::Number(number)) if number.is_nan() => *number,
                (Kind::Text | Kind::Classes(_), _) => 0.0,
                (Kind::Date, Cell::Name(text)) if let Some(days) = date(text) => days,
                (Kind::Categories(names), Cell::Name(text)) if from_training && names.find(text) == Lookup::Missing => {
                    if is_missing(text) {
                        f64::NAN
                    } else {
                        names.len() as f64
                    }
                }
                (Kind::Categories(names) | Kind::Values(names), _) => index(cell, name, names, &place)?.into(),
                (Kind::Number, Cell::Number(number)) | (Kind::Truth, Cell::Number(number @ (0.0 | 1.0))) => *number,
                (kind, _) => {
                    let expected = match kind {
                        Kind::Number => "a number",
                        Kind::Date => "a date as text, such as `2024-10-05`",
                        _ => "true or false",
                    };
                    return Err(bad_input(format!("row {id}: `{name}` takes {expected}")));
                }
            });
        }
        Ok(Self { id, header, cells })
    }

    pub fn has(&self, column: ColumnId) -> bool {
        self.cells[column.index()].is_some()
    }
}

impl data::Example for Row<'_> {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn describe(&self) -> String {
        format!("row {}", self.id)
    }

    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        match *arguments {
            [child, parent] => f64::from(self.related(column, child).is_some_and(|parents| parents.contains(&parent))),
            _ => self.cells[column.index()].unwrap_or(f64::NAN),
        }
    }

    fn related(&self, _: ColumnId, child: u32) -> Option<&[u32]> {
        self.header.hierarchy.as_ref().map(|hierarchy| hierarchy.parents(child))
    }
}
