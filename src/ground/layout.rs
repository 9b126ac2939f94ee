//! The variables of one example's worlds, and where their values lie in a flat list.
//!
//! Each `predict` has a block of rows, one for each term that exists. A `one of` row is one
//! variable. Any other row is a yes-or-no variable for each value. Uncertain facts come last.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Label;
use super::prop::WorldVar;
use crate::data::{ColumnId, Tuples, flatten, unflatten};
use crate::lang::program::{Absent, Predict, PredictId};

#[derive(Clone, Debug, Default)]
pub struct Layout {
    blocks: Vec<Block>,
    uncertain: Vec<UncertainFact>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub rows: usize,
    /// The number of values of the `predict`.
    pub width: usize,
    pub is_one_of: bool,
    pub first_variable: usize,
    pub first_value: usize,
    /// What a term without a row is.
    pub absent: Absent,
    /// The size of each argument's sort.
    shape: SmallVec<[usize; 2]>,
    /// The arguments of each row, unless every tuple has one.
    listed: Option<Arc<Tuples>>,
}

#[derive(Clone, Debug)]
pub struct UncertainFact {
    pub column: ColumnId,
    pub arguments: SmallVec<[u32; 4]>,
    pub probability: f64,
}

impl Block {
    /// Appends the labels of a term whose values `on` are the true ones.
    pub fn push_labels(&self, row: usize, on: &[u32], labels: &mut Vec<Label>) {
        if self.is_one_of {
            labels.extend(on.iter().map(|&value| (self.variable(row, 0), value)));
        } else {
            labels
                .extend((0..self.width).map(|value| (self.variable(row, value), on.contains(&(value as u32)).into())));
        }
    }

    pub fn variable_count(&self) -> usize {
        if self.is_one_of { self.rows } else { self.rows * self.width }
    }

    /// How many values each variable has.
    pub fn variable_size(&self) -> usize {
        if self.is_one_of { self.width } else { 2 }
    }

    pub fn value_count(&self) -> usize {
        self.variable_count() * self.variable_size()
    }

    /// The variable that decides whether the term of `row` has `value`.
    pub fn variable(&self, row: usize, value: usize) -> WorldVar {
        WorldVar::new(self.first_variable + if self.is_one_of { row } else { row * self.width + value })
    }

    /// The position, among all values, of "the term of `row` has `value`".
    pub fn position(&self, row: usize, value: usize) -> usize {
        let flat = row * self.width + value;
        self.first_value + if self.is_one_of { flat } else { 2 * flat + 1 }
    }

    /// The values that `world` gives the term of `row`.
    pub fn chosen<'a>(&'a self, row: usize, world: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        let wanted = |value| if self.is_one_of { value as u32 } else { 1 };
        (0..self.width).filter(move |&value| world[self.variable(row, value).index()] == wanted(value))
    }
}

impl Layout {
    /// Adds the block of the next `predict`.
    pub(super) fn push(&mut self, predict: &Predict, shape: SmallVec<[usize; 2]>, listed: Option<Arc<Tuples>>) {
        let rows = listed.as_ref().map_or_else(|| shape.iter().product(), |tuples| tuples.len());
        let width = predict.values.len();
        let is_one_of = predict.is_one_of();
        self.blocks.push(Block { width, is_one_of, absent: predict.absent(), shape, listed, ..self.next_block(rows) });
    }

    /// Adds the last block. The facts are sorted by column, and then by arguments.
    pub(super) fn finish(mut self, uncertain: Vec<UncertainFact>) -> Self {
        self.blocks.push(self.next_block(uncertain.len()));
        Self { uncertain, ..self }
    }

    fn next_block(&self, rows: usize) -> Block {
        let last = self.blocks.last();
        Block {
            rows,
            width: 1,
            is_one_of: false,
            first_variable: last.map_or(0, |last| last.first_variable + last.variable_count()),
            first_value: last.map_or(0, |last| last.first_value + last.value_count()),
            absent: Absent::Unknown,
            shape: SmallVec::new(),
            listed: None,
        }
    }

    /// One for each `predict`, then one for the uncertain facts.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn block(&self, predict: PredictId) -> &Block {
        &self.blocks[predict.index()]
    }

    /// The size of each argument's sort in this example.
    pub fn shape(&self, predict: PredictId) -> &[usize] {
        &self.block(predict).shape
    }

    /// Whether every tuple of arguments has a term, whatever the example.
    pub fn is_dense(&self, predict: PredictId) -> bool {
        self.listed(predict).is_none()
    }

    pub(super) fn listed(&self, predict: PredictId) -> Option<&Tuples> {
        self.block(predict).listed.as_deref()
    }

    /// The pairs of a scene, which all its `predict`s of pairs share.
    pub fn pairs(&self) -> &[[u32; 2]] {
        self.first_listed().and_then(Tuples::as_pairs).unwrap_or_default()
    }

    fn first_listed(&self) -> Option<&Tuples> {
        self.blocks.iter().find_map(|block| block.listed.as_deref())
    }

    pub fn uncertain(&self) -> &[UncertainFact] {
        &self.uncertain
    }

    pub fn variable_count(&self) -> usize {
        self.facts().first_variable + self.facts().variable_count()
    }

    pub fn value_count(&self) -> usize {
        self.facts().first_value + self.facts().value_count()
    }

    /// The blocks that a model predicts, without that of the facts.
    pub fn predicted(&self) -> &[Block] {
        &self.blocks[..self.blocks.len() - 1]
    }

    pub fn logit_count(&self) -> usize {
        self.predicted().iter().map(|block| block.rows * block.width).sum()
    }

    /// For each logit in order, the position of the value that it favours.
    pub fn logit_positions(&self) -> impl Iterator<Item = usize> + Clone {
        self.predicted().iter().flat_map(|block| (0..block.rows * block.width).map(|at| block.position(0, at)))
    }

    /// The row of a term, if it exists.
    #[inline]
    pub fn row(&self, predict: PredictId, arguments: &[u32]) -> Option<usize> {
        let block = self.block(predict);
        block.listed.as_ref().map_or_else(|| Some(flatten(arguments, &block.shape)), |tuples| tuples.find(arguments))
    }

    /// The arguments of the term of `row`.
    pub fn arguments(&self, predict: PredictId, row: usize) -> Vec<u32> {
        self.listed(predict).map_or_else(|| unflatten(row, self.shape(predict)), |tuples| tuples.get(row).into())
    }

    /// The objects of a scene that are paired with `entity` when it is the subject (`end` 0) or the object (`end` 1).
    pub fn partners(&self, end: usize, entity: u32) -> impl Iterator<Item = u32> {
        self.first_listed().into_iter().flat_map(move |pairs| pairs.partners(end, 1 - end, entity))
    }

    pub fn fact_variable(&self, column: ColumnId, arguments: &[u32]) -> Option<WorldVar> {
        let found =
            self.uncertain.binary_search_by(|fact| (fact.column, &fact.arguments[..]).cmp(&(column, arguments)));
        found.ok().map(|row| self.facts().variable(row, 0))
    }

    /// Where the values of `variable` lie.
    #[inline]
    pub fn values(&self, variable: WorldVar) -> Range<usize> {
        let later = self.blocks[1..].iter().take_while(|block| block.first_variable <= variable.index());
        let block = later.last().unwrap_or(&self.blocks[0]);
        let start = block.first_value + (variable.index() - block.first_variable) * block.variable_size();
        start..start + block.variable_size()
    }

    /// The index of the block that holds a position among all values.
    pub fn block_at(&self, position: usize) -> usize {
        self.blocks.partition_point(|block| block.first_value <= position) - 1
    }

    fn facts(&self) -> &Block {
        self.blocks.last().expect("the block of facts is always there")
    }
}
