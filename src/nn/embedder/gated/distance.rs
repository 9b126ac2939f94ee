//! The gated embedder once it is frozen: the distance between a part's vector and a prediction's.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::training_set::Slots;
use crate::base::lanes::{self, vectorised};
use crate::engine::{Entry, SharedPart};

/// A distance below this counts as none, so that the embedder's own error moves no prediction.
pub const SLACK: f64 = 0.05;

pub struct Vectors {
    pub slots: Slots,
    pub channels: usize,
    /// A row for each slot.
    pub leaves: Vec<f32>,
    /// q(part), in a row for each part that was trained on.
    pub parts: Vec<f32>,
    /// The row of each part that is served.
    pub served: FxHashMap<Arc<SharedPart>, usize>,
}

#[derive(Default)]
struct Scratch {
    /// The probability of each value group, and later the distance's derivative by it.
    groups: Vec<f64>,
    /// The OR of each variable's leaves, weighted by those probabilities.
    ors: Vec<f64>,
    terms: Vec<f64>,
}

impl Vectors {
    /// `None` if the part is not served.
    pub fn row(&self, part: &SharedPart) -> Option<usize> {
        self.served.get(part).copied()
    }

    /// One part's distance, and its derivative by the probability of each value group.
    pub fn of_groups(&self, row: usize, sizes: &[usize], groups: &[f64]) -> (f64, Vec<f64>) {
        let mut scratch = Scratch { groups: groups.to_vec(), ..Scratch::default() };
        let excess = self.excess(row, sizes, &mut scratch);
        if excess > 0.0 { (excess, scratch.groups) } else { (0.0, vec![0.0; groups.len()]) }
    }

    /// The sum over the parts that it serves. Adds to `slopes` the derivative by each log probability.
    pub fn distance(&self, entry: &Entry, probabilities: &[f64], slopes: &mut [f64]) -> f64 {
        let mut scratch = Scratch::default();
        let mut total = 0.0;
        for placement in &entry.placements {
            let Some(row) = self.row(&placement.part) else { continue };
            let sizes = &placement.part.form.sizes;
            scratch.groups.clear();
            scratch.groups.resize(sizes.iter().sum(), 0.0);
            placement.for_each_value(&entry.layout, |value, group| scratch.groups[group] += probabilities[value]);
            let excess = vectorised(
                #[inline(always)]
                || self.excess(row, sizes, &mut scratch),
            );
            if excess > 0.0 {
                total += excess;
                placement.for_each_value(&entry.layout, |value, group| {
                    slopes[value] += scratch.groups[group] * probabilities[value]
                });
            }
        }
        total
    }

    #[inline(always)]
    fn excess(&self, row: usize, sizes: &[usize], Scratch { groups, ors, terms }: &mut Scratch) -> f64 {
        let channels = self.channels;
        let leaf = |slot: usize| &self.leaves[slot * channels..][..channels];
        terms.clear();
        terms.extend(self.parts[row * channels..][..channels].iter().map(|&number| f64::from(number)));
        ors.clear();
        ors.resize(sizes.len() * channels, f64::MIN_POSITIVE);
        let mut chances = groups.iter();
        for (slots, or) in self.slots.of(sizes).zip(ors.chunks_exact_mut(channels)) {
            for (slot, chance) in slots.zip(&mut chances) {
                or.iter_mut().zip(leaf(slot)).for_each(|(sum, &leaf)| *sum += chance * f64::from(leaf));
            }
            terms.iter_mut().zip(&*or).for_each(|(term, or)| *term *= or);
        }
        let excess = lanes::sum(terms) - SLACK;
        if excess > 0.0 {
            let mut slopes = groups.iter_mut();
            for (slots, or) in self.slots.of(sizes).zip(ors.chunks_exact_mut(channels)) {
                or.iter_mut().zip(&*terms).for_each(|(or, term)| *or = term / *or);
                for (slot, slope) in slots.zip(&mut slopes) {
                    *slope = lanes::dot(or, leaf(slot));
                }
            }
        }
        excess
    }
}
