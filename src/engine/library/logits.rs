//! A model's outputs for a batch, and where each example's terms lie in them.

use std::borrow::Cow;

use super::bad_input;
use crate::base::diagnostic::Result;
use crate::ground::Layout;
use crate::lang::program::{PredictId, Program};

pub trait Float: Copy + Default + Send + Sync + Into<f64> + 'static {
    fn from_f64(number: f64) -> Self;
}

impl Float for f32 {
    fn from_f64(number: f64) -> Self {
        number as f32
    }
}

impl Float for f64 {
    fn from_f64(number: f64) -> Self {
        number
    }
}

/// The logits of one `predict`: for each example in turn, for each of its terms, one for each value.
///
/// TermRows have the shape `[examples, ...]`. Scenes and records have `[terms of the whole batch, values]`, or are
/// padded to `[examples, an axis for each argument, values]`.
#[derive(Clone, Copy, Debug)]
pub struct Logits<'a, T> {
    pub(super) numbers: &'a [T],
    shape: &'a [usize],
    pub(super) are_probabilities: bool,
}

impl<'a, T> Logits<'a, T> {
    pub fn new(numbers: &'a [T], shape: &'a [usize]) -> Self {
        Self { numbers, shape, are_probabilities: false }
    }

    /// The numbers are probabilities, and gradients are taken by them.
    pub fn of_probabilities(numbers: &'a [T], shape: &'a [usize]) -> Self {
        Self { numbers, shape, are_probabilities: true }
    }

    /// Where the terms of each example lie.
    pub(super) fn locate(&self, program: &Program, id: PredictId, layouts: &[&Layout]) -> Result<Vec<TermRows>> {
        let predict = &program.predicts[id];
        let width = predict.values.len();
        let terms: usize = layouts.iter().map(|layout| layout.block(id).rows).sum();
        let is_entity: Vec<_> = predict.arguments.iter().map(|&sort| program.sorts[sort].is_entity()).collect();
        let is_scenes = program.settings.scenes().is_some();
        let has_entities = is_entity.contains(&true);
        let padded = |shape: &[usize]| has_entities.then(|| padded(shape, &is_entity, id, width, layouts)).flatten();
        let ends_in_values = width == 1 || self.shape.last() == Some(&width);
        let is_flat = self.numbers.len() == terms * width
            && self.shape.last().is_some_and(|last| last % width == 0)
            && match (is_scenes, has_entities) {
                (true, _) => ends_in_values,
                (false, true) => self.shape == [terms, width] || width == 1 && self.shape.len() == 1,
                (false, false) => layouts.len() == 1 || self.shape[0] == layouts.len(),
            };
        let flat = || {
            let sizes = layouts.iter().map(|layout| layout.block(id).rows);
            sizes.scan(0, |next, size| Some(TermRows::Run(std::mem::replace(next, *next + size), size))).collect()
        };
        // One example may come without the axis of the batch.
        let found = padded(self.shape).or_else(|| is_flat.then(flat)).or_else(|| padded(&[&[1], self.shape].concat()));
        found.filter(|_| self.numbers.len() == self.shape.iter().product::<usize>()).ok_or_else(|| {
            let count = layouts.len();
            let expected = if has_entities || is_scenes {
                let widest = |axis| layouts.iter().map(|layout| layout.shape(id)[axis]).max().unwrap_or(0);
                let padded: Vec<_> =
                    [count].into_iter().chain((0..is_entity.len()).map(widest)).chain([width]).collect();
                format!("{:?} (terms of the whole batch, values), or padded to at least {padded:?}", [terms, width])
            } else if terms > count {
                format!("{:?} (examples, terms, values)", [count, terms / count, width])
            } else {
                format!("{:?} (examples, values)", [count, width])
            };
            bad_input(format!(
                "expected logits of `{}` with the shape {expected}, but got {:?}",
                predict.name, self.shape
            ))
        })
    }
}

/// `None` unless `shape` has an axis for the examples, one for each argument that holds every example's, and one for
/// the values, which a `bool` may leave out.
fn padded(
    shape: &[usize],
    is_entity: &[bool],
    id: PredictId,
    width: usize,
    layouts: &[&Layout],
) -> Option<Vec<TermRows>> {
    let (&count, rest) = shape.split_first()?;
    let (axes, values) = rest.split_at_checked(is_entity.len())?;
    (count == layouts.len() && (values == [width] || values.is_empty() && width == 1)).then_some(())?;
    let rows = |(example, layout): (usize, &&Layout)| {
        let sizes = layout.shape(id);
        let fits = |axis: usize| sizes[axis] == axes[axis] || is_entity[axis] && sizes[axis] < axes[axis];
        (0..axes.len()).all(fits).then_some(())?;
        let terms = layout.block(id).rows;
        if layout.is_dense(id) && sizes[1..] == axes[1..] {
            return Some(TermRows::Run(example * axes.iter().product::<usize>(), terms));
        }
        let place = |row| {
            layout.arguments(id, row).iter().zip(axes).fold(example, |place, (&at, size)| place * size + at as usize)
        };
        Some(TermRows::Scattered((0..terms).map(place).collect()))
    };
    layouts.iter().enumerate().map(rows).collect()
}

/// The rows of an array that hold one example's terms.
pub(super) enum TermRows {
    /// The first, and how many.
    Run(usize, usize),
    Scattered(Vec<usize>),
}

impl TermRows {
    pub fn gather<'a, U: Copy>(&self, all: &'a [U], width: usize) -> Cow<'a, [U]> {
        match *self {
            Self::Run(first, count) => all[first * width..][..count * width].into(),
            Self::Scattered(ref rows) => rows.iter().flat_map(|row| &all[row * width..][..width]).copied().collect(),
        }
    }

    /// Takes the example's entries from the front of `own`, and puts them in their places.
    pub fn scatter<U: Copy>(&self, own: &mut &[U], all: &mut [U], width: usize) {
        let mut put = |first: usize, count: usize| {
            let entries = own.split_off(..count * width).expect("each term has its entries");
            all[first * width..][..entries.len()].copy_from_slice(entries);
        };
        match *self {
            Self::Run(first, count) => put(first, count),
            Self::Scattered(ref rows) => rows.iter().for_each(|&row| put(row, 1)),
        }
    }
}
