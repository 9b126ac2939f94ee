//! The variables of one example's worlds, and where their values lie in a flat list.
//!
//! Each `predict` has a block of rows, one for each term that exists. A `one of` row is one
//! variable. Any other row is a yes-or-no variable for each value. Uncertain facts come last.

use std::ops::Range;

use super::prop::WorldVar;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::{ColumnId, ColumnKind, Example, Values, distinct_pairs};
use crate::lang::program::{PredictId, Program, Terms, unflatten};

/// The most values, over all terms, that one example may have.
const MAX_VALUES: usize = 20_000_000;

#[derive(Clone, Debug)]
pub struct Layout {
    blocks: Vec<Block>,
    /// The arguments of each row, for the `predict`s of pairs.
    pairs: Vec<[u32; 2]>,
    /// Each pair as (one end, the other end, its row), sorted: from the subject, then from the object.
    by_end: [Vec<[u32; 3]>; 2],
    /// If the rows are all the distinct pairs in order, how many partners each entity has.
    partners_of_each: Option<usize>,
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
    /// The size of each argument's sort, or `None` where the rows are pairs.
    shape: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct UncertainFact {
    pub column: ColumnId,
    pub entity: u32,
    pub probability: f64,
}

impl Block {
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
    pub fn new(program: &Program, example: &dyn Example) -> Result<Self> {
        let mut layout = Self {
            blocks: Vec::new(),
            pairs: Vec::new(),
            by_end: Default::default(),
            partners_of_each: None,
            uncertain: Vec::new(),
        };
        let mut first_variable = 0;
        let mut first_value = 0_usize;
        for predict in &program.predicts {
            let shape: Vec<_> = predict.arguments.iter().map(|&sort| program.range(sort, example)).collect();
            let rows = match predict.terms {
                Terms::All => shape.iter().fold(1_usize, |rows, &size| rows.saturating_mul(size)),
                Terms::ListedPairs => example.pairs().len(),
                Terms::DistinctPairs => shape[0] * shape[0].saturating_sub(1),
            };
            let width = predict.values.len();
            if first_value.saturating_add(rows.saturating_mul(width)) > MAX_VALUES {
                let message = format!(
                    "`{}` has more than {MAX_VALUES} values to predict in {}",
                    predict.name,
                    example.describe()
                );
                return Err(Diagnostic::error(Code::Limit, &predict.span, message).into());
            }
            if predict.terms != Terms::All && layout.pairs.is_empty() {
                layout.index_pairs(predict.terms, shape[0], example);
            }
            let shape = (predict.terms == Terms::All).then_some(shape);
            let block = Block { rows, width, is_one_of: predict.is_one_of(), first_variable, first_value, shape };
            first_variable += block.variable_count();
            first_value += block.value_count();
            layout.blocks.push(block);
        }
        layout.uncertain = uncertain_facts(program, example);
        let rows = layout.uncertain.len();
        layout.blocks.push(Block { rows, width: 1, is_one_of: false, first_variable, first_value, shape: None });
        Ok(layout)
    }

    fn index_pairs(&mut self, terms: Terms, entities: usize, example: &dyn Example) {
        self.pairs = match terms {
            Terms::ListedPairs => example.pairs().to_vec(),
            _ => distinct_pairs(entities).collect(),
        };
        self.partners_of_each =
            entities.checked_sub(1).filter(|_| self.pairs.iter().copied().eq(distinct_pairs(entities)));
        for (end, index) in self.by_end.iter_mut().enumerate() {
            index.extend(self.pairs.iter().enumerate().map(|(row, pair)| [pair[end], pair[1 - end], row as u32]));
            index.sort_unstable();
        }
    }

    /// One for each `predict`, then one for the uncertain facts.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn block(&self, predict: PredictId) -> &Block {
        &self.blocks[predict.index()]
    }

    pub fn pairs(&self) -> &[[u32; 2]] {
        &self.pairs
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

    /// The row of a term, or `None` if the term is unknown.
    pub fn row(&self, predict: PredictId, arguments: &[u32]) -> Option<usize> {
        match &self.block(predict).shape {
            Some(shape) => {
                Some(arguments.iter().zip(shape).fold(0, |row, (&argument, size)| row * size + argument as usize))
            }
            None if let (Some(partners), &[a, b]) = (self.partners_of_each, arguments) => {
                (a != b).then(|| a as usize * partners + (b - u32::from(b > a)) as usize)
            }
            None => {
                let found =
                    self.by_end[0].binary_search_by(|entry| (entry[0], entry[1]).cmp(&(arguments[0], arguments[1])));
                found.ok().map(|at| self.by_end[0][at][2] as usize)
            }
        }
    }

    /// The arguments of the term of `row`.
    pub fn arguments(&self, predict: PredictId, row: usize) -> Vec<u32> {
        self.block(predict).shape.as_ref().map_or_else(|| self.pairs[row].into(), |shape| unflatten(row, shape))
    }

    /// The entities paired with `entity` when it is the subject (`end` 0) or the object (`end` 1).
    pub fn partners(&self, end: usize, entity: u32) -> impl Iterator<Item = u32> {
        let index = &self.by_end[end];
        let start = index.partition_point(|entry| entry[0] < entity);
        index[start..].iter().take_while(move |entry| entry[0] == entity).map(|entry| entry[1])
    }

    pub fn fact_variable(&self, column: ColumnId, entity: u32) -> Option<WorldVar> {
        let found = self.uncertain.binary_search_by_key(&(column, entity), |fact| (fact.column, fact.entity));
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

fn uncertain_facts(program: &Program, example: &dyn Example) -> Vec<UncertainFact> {
    let mut facts = Vec::new();
    for (index, column) in program.columns.iter().enumerate() {
        if let (ColumnKind::Truth, &[sort]) = (column.kind, column.arguments.as_slice())
            && matches!(program.sorts[sort].values, Values::Entities { .. })
        {
            let column = ColumnId::new(index);
            let fact = |entity| UncertainFact { column, entity, probability: example.fact(column, &[entity]) };
            let all = (0..example.entity_count(sort) as u32).map(fact);
            facts.extend(all.filter(|fact| fact.probability > 0.0 && fact.probability < 1.0));
        }
    }
    facts
}
