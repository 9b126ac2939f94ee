//! Examples as the network sees them, and where a batch's outputs lie.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;

use super::layers::{matrix, numbers};
use super::sparse::Rows;
use crate::engine::{Beliefs, Entry};
use crate::ground::{Block, Label};

/// What the network reads of one example: a row for each pair and object of a scene, or one for a table's row.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub rows: usize,
    /// For each `predict`, the rows that give its logits. Empty if all rows give those of all.
    pub rows_by_head: Vec<Range<usize>>,
    /// For each row, the classes of its subject and object. Empty unless they are evidence.
    pub classes: Vec<[u32; 2]>,
    /// For a table's row, the index of a learned vector for each of its columns of many categories.
    pub categories: Vec<u32>,
    /// For each row, the same number of features.
    pub features: Vec<f32>,
}

impl Inputs {
    pub fn rows_of(&self, head: usize) -> Range<usize> {
        self.rows_by_head.get(head).cloned().unwrap_or(0..self.rows)
    }
}

#[derive(Clone, Debug)]
pub struct Sample {
    /// Its place in its file.
    pub number: usize,
    pub entry: Arc<Entry>,
    pub inputs: Inputs,
    /// Empty for an unlabelled example.
    pub labels: Vec<Label>,
}

/// All values of all examples in one list: first those of the first `predict`, example by example,
/// then those of the next, and last those of the uncertain facts.
pub struct Batch<'a> {
    pub samples: Vec<&'a Sample>,
    /// For each example and each of its blocks, where the block's values start.
    starts: Vec<Vec<usize>>,
    pub value_count: usize,
}

impl<'a> Batch<'a> {
    /// There must be at least one sample.
    pub fn new(samples: Vec<&'a Sample>) -> Self {
        let (mut starts, mut value_count) = (vec![Vec::new(); samples.len()], 0);
        for block in 0..samples[0].entry.layout.blocks().len() {
            for (sample, starts) in samples.iter().zip(&mut starts) {
                starts.push(value_count);
                value_count += sample.entry.layout.blocks()[block].value_count();
            }
        }
        Self { samples, starts, value_count }
    }

    pub fn rows(&self) -> usize {
        self.samples.iter().map(|sample| sample.inputs.rows).sum()
    }

    /// The `predict`s that have terms here. Only they get a tensor of logits, since a tensor cannot be empty.
    pub fn heads(&self) -> impl Iterator<Item = usize> {
        let has_terms = |&head: &usize| self.samples.iter().any(|sample| sample.entry.layout.blocks()[head].rows > 0);
        (0..self.blocks().len() - 1).filter(has_terms)
    }

    /// The rows that give the logits of `head`.
    fn rows_of(&self, head: usize) -> impl Iterator<Item = usize> {
        let ranges = end_to_end(0, self.samples.iter().map(|sample| sample.inputs.rows));
        let own = move |(sample, rows): (&&Sample, Range<usize>)| {
            sample.inputs.rows_of(head).map(move |row| rows.start + row)
        };
        self.samples.iter().zip(ranges).flat_map(own)
    }

    /// A tensor for each of [`heads`](Self::heads), from one that has every row and the columns of all heads.
    pub fn split_heads(&self, logits: Tensor<2>, widths: &[usize]) -> Vec<Tensor<2>> {
        if self.samples.iter().all(|sample| sample.inputs.rows_by_head.is_empty()) {
            return if widths.len() == 1 { vec![logits] } else { logits.split_with_sizes(widths.to_vec(), 1) };
        }
        let columns = end_to_end(0, widths.iter().copied());
        let own =
            |head| Rows::gather(self.rows_of(head)).times(logits.clone()).narrow(1, columns[head].start, widths[head]);
        self.heads().map(own).collect()
    }

    /// The blocks of any one example, which say what each `predict` is like.
    pub fn blocks(&self) -> &[Block] {
        self.samples[0].entry.layout.blocks()
    }

    /// The block of a position in an example's layout, and the position in the batch.
    pub fn locate(&self, example: usize, position: usize) -> (usize, usize) {
        let layout = &self.samples[example].entry.layout;
        let block = layout.block_at(position);
        (block, self.starts[example][block] + position - layout.blocks()[block].first_value)
    }

    /// Where the values of each of an example's blocks lie in the batch.
    pub fn ranges(&self, example: usize) -> impl Iterator<Item = Range<usize>> {
        self.samples[example]
            .entry
            .layout
            .blocks()
            .iter()
            .zip(&self.starts[example])
            .map(|(block, &start)| start..start + block.value_count())
    }

    /// The log probability of every value, as one column.
    pub fn log_probabilities(&self, logits: &[Tensor<2>]) -> Tensor<2> {
        let normalise = |(logits, block): (&Tensor<2>, &Block)| {
            let logits = logits.clone().reshape([-1, if block.is_one_of { block.width as i32 } else { 1 }]);
            let logits = if block.is_one_of { logits } else { Tensor::cat(vec![logits.zeros_like(), logits], 1) };
            log_softmax(logits, 1).reshape([-1, 1])
        };
        let mut columns: Vec<Tensor<2>> =
            logits.iter().zip(self.heads().map(|head| &self.blocks()[head])).map(normalise).collect();
        let facts = self.samples.iter().flat_map(|sample| sample.entry.layout.uncertain());
        let facts: Vec<_> = facts
            .flat_map(|fact| [1.0 - fact.probability, fact.probability])
            .map(|chance| chance.ln() as f32)
            .collect();
        if !facts.is_empty() {
            columns.push(matrix(facts, 1, &logits[0].device()));
        }
        if columns.len() == 1 { columns.remove(0) } else { Tensor::cat(columns, 0) }
    }

    /// Reads the logits back from the device.
    pub fn beliefs(&self, logits: &[Tensor<2>]) -> Vec<Beliefs> {
        let mut by_head = vec![Vec::new(); self.blocks().len() - 1];
        self.heads().zip(logits).for_each(|(head, logits)| by_head[head] = numbers(logits.clone()));
        let mut remaining: Vec<_> = by_head.iter().map(Vec::as_slice).collect();
        let own = |sample: &&Sample| {
            let blocks = remaining.iter_mut().zip(sample.entry.layout.blocks());
            let own = blocks
                .map(|(rest, block)| rest.split_off(..block.rows * block.width).expect("each term has its logits"));
            Beliefs::new(&sample.entry.layout, own)
        };
        self.samples.iter().map(own).collect()
    }
}

/// Ranges of the given sizes, one after another from `first`.
pub fn end_to_end(first: usize, sizes: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    sizes.scan(first, |next, size| Some(std::mem::replace(next, *next + size)..*next)).collect()
}
