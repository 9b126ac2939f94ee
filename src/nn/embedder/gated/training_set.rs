//! The parts that the gated embedder is trained on, and the table of rows that their circuits read.

use std::ops::Range;

use indexmap::IndexSet;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rustc_hash::FxBuildHasher;

use super::gates;
use super::layered::Layered;
use super::minibatch::{Minibatch, WORLDS_A_PART};
use crate::base::random::Rng;
use crate::engine::PartId;
use crate::nn::embedder::{EmbedderJob, Worlds};

const PARTS_A_QUIZ: usize = 32;

/// The row of each variable's first group in the table, and last the end of the groups. Three
/// more rows follow: a penalty of weight one, and the gains of ANDs and of ORs.
#[derive(Clone)]
pub struct Slots(pub Vec<usize>);

impl Slots {
    fn new(parts: &[Worlds]) -> Self {
        let mut widths = Vec::new();
        for sizes in parts.iter().map(|worlds| &worlds.part.sizes) {
            widths.resize(widths.len().max(sizes.len()), 0);
            widths.iter_mut().zip(sizes).for_each(|(width, &size)| *width = size.max(*width));
        }
        Self(widths.iter().chain([&0]).scan(0, |next, width| Some(std::mem::replace(next, *next + width))).collect())
    }

    pub fn count(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    /// The rows of each variable of a part.
    pub fn of<'a>(&'a self, sizes: &'a [usize]) -> impl Iterator<Item = Range<usize>> + 'a {
        sizes.iter().zip(&self.0).map(|(size, &first)| first..first + size)
    }
}

pub struct TrainingSet<'a> {
    pub parts: Vec<Worlds<'a>>,
    pub circuits: Vec<Circuit>,
    /// The programs of all circuits, as [`gates`] describes them.
    pub programs: Vec<i32>,
    pub slots: Slots,
    /// Favours common parts, without neglecting the rare.
    popularity: WeightedIndex<f64>,
}

pub struct Circuit {
    /// Where its program starts.
    pub program: usize,
    /// For each of the first rows of its state, a row of the table and its coefficient.
    pub inputs: Vec<(usize, f32)>,
    /// The mean's row follows it, and is the last.
    pub root: usize,
}

impl<'a> TrainingSet<'a> {
    pub fn new(job: EmbedderJob<'a>, ids: &[PartId], hard_cost: f64, rng: &mut Rng) -> Self {
        let parts = Worlds::of_parts(job.catalog, ids, hard_cost, rng);
        let slots = Slots::new(&parts);
        let mut programs = Vec::new();
        let uses = job.uses();
        let circuit = |worlds: &Worlds| {
            let arithmetic = &worlds.compiled.arithmetic;
            let sizes = &worlds.part.sizes;
            let start = programs.len();
            programs.extend(gates::program(&Layered::new(arithmetic), sizes, arithmetic.input_count()));
            let rows = (slots.count() + 1..slots.count() + 3).chain(slots.of(sizes).flatten()).map(|row| (row, 1.0));
            let penalties = worlds.compiled.penalties.iter().map(|&it| (slots.count(), worlds.capped(it) as f32));
            Circuit {
                program: start,
                inputs: rows.chain(penalties).collect(),
                root: gates::root_row(&programs[start..]),
            }
        };
        Self {
            circuits: parts.iter().map(circuit).collect(),
            popularity: WeightedIndex::new(ids.iter().map(|id| (uses[id.index()] as f64).sqrt()))
                .expect("some sample has a part"),
            programs,
            slots,
            parts,
        }
    }

    pub fn any_part(&self, rng: &mut Rng) -> usize {
        self.popularity.sample(rng)
    }

    /// Draws as much from each of `rngs`.
    pub fn minibatch(&self, rngs: &mut [Rng]) -> Minibatch {
        let (mut parts, mut minibatch, mut world) =
            (IndexSet::<_, FxBuildHasher>::default(), Minibatch::default(), Vec::new());
        for rng in rngs {
            for _ in 0..PARTS_A_QUIZ {
                let part = self.any_part(rng);
                minibatch.owners.push(parts.insert_full(part).0);
                for _ in 0..WORLDS_A_PART {
                    self.parts[part].draw(rng, &mut world);
                    minibatch.leaves.push_sum(world.iter().zip(&self.slots.0).map(|(group, first)| first + group));
                    minibatch.costs.push(self.parts[part].cost(&world) as f32);
                }
            }
        }
        Minibatch { parts: parts.into_iter().collect(), ..minibatch }
    }
}
