//! The sampler's inner loop: one thread redrawing the topics of a list of tokens.

use rand::Rng as _;

use super::draw::{Instructions, Job, LANES, Vector, dispatch};
use crate::topics::Rng;
use crate::topics::plan::{Memo, State};

/// A topic that costs this much more than the best has no chance in single precision.
const HOPELESS: f64 = 60.0;

/// A token, the row of its word, and its kind.
#[derive(Clone, Copy)]
pub struct Visit {
    pub token: u32,
    pub row: u32,
    pub kind: u32,
}

/// Tokens to sample, document by document.
#[derive(Clone, Default)]
pub struct Route {
    pub visits: Vec<Visit>,
    /// Each document, and how many of the visits are its own.
    pub documents: Vec<(u32, u32)>,
}

pub struct Worker {
    pub rng: Rng,
    pub memo: Memo,
    /// Each topic's tokens plus the sum of its prior.
    pub totals: Vec<f64>,
}

/// What sampling reads and never changes.
pub struct Constants<'a> {
    pub state: State<'a>,
    /// Vectors in a row of topics.
    pub width: usize,
    pub alpha: Vec<f32>,
    /// A row for each row of words, or one for all.
    pub beta: Vec<Vector>,
    /// For each kind, e^-cost, and whether it is coupled.
    pub factors: Vec<Vector>,
    pub is_coupled: Vec<bool>,
    /// Row t has a one at topic t.
    pub units: Vec<Vector>,
    /// The topic that each result of a draw stands for.
    pub topics_by_rank: Vec<u32>,
    /// 1 when training. 0 when the topics are given, and only the documents are new.
    pub learning: f32,
}

/// e^-cost, scaled so that the largest is one.
pub fn factors(costs: &[f64], factors: &mut [f32]) {
    let least = costs.iter().fold(f64::INFINITY, |least, &cost| if cost < least { cost } else { least });
    let mut last = (least, 1.0);
    for (factor, &cost) in factors.iter_mut().zip(costs) {
        if cost != last.0 {
            last = (cost, if cost - least > HOPELESS { 0.0 } else { ((least - cost) as f32).exp() });
        }
        *factor = last.1;
    }
}

/// Counts, and the row or document that they start at.
type Window<'a> = (&'a mut [Vector], usize);

struct Trip<'a> {
    constants: &'a Constants<'a>,
    route: &'a Route,
    worker: &'a mut Worker,
    words: Window<'a>,
    documents: Window<'a>,
}

impl Constants<'_> {
    pub fn follow(&self, route: &Route, worker: &mut Worker, words: Window, documents: Window) {
        dispatch(Trip { constants: self, route, worker, words, documents });
    }
}

impl Job for Trip<'_> {
    /// A width that is known when compiling lets whole rows stay in registers.
    #[inline(always)]
    fn run(self, simd: impl Instructions) {
        let zero = simd.load([0.0; LANES]);
        macro_rules! in_registers {
            ($($width:literal)*) => {
                match self.constants.width {
                    $($width => self.sample(simd, &mut [zero; $width], &mut [zero; $width], &mut [zero; $width]),)*
                    width => self.sample(simd, &mut vec![zero; width], &mut vec![zero; width], &mut vec![zero; width]),
                }
            };
        }
        in_registers!(1 2 3 4 5 6 7);
    }
}

impl Trip<'_> {
    /// Each draw waits for the one before it, so the counts that link them are mirrored in `here`
    /// (the document's) and `overall` (the totals), and change by adding a row of `units`. Storing one
    /// number and loading its vector again would take several times as long.
    #[inline(always)]
    fn sample<I: Instructions>(
        self,
        simd: I,
        sums: &mut [I::Register],
        here: &mut [I::Register],
        overall: &mut [I::Register],
    ) {
        let Self { constants, route, worker, words: (words, first_row), documents: (documents, first_document) } = self;
        let Constants { state, alpha, beta, units, topics_by_rank, learning, is_coupled, .. } = constants;
        let (width, size, mut rng) = (sums.len(), state.knowledge.topic_count, worker.rng.clone());
        let (alpha, totals) = (&alpha.as_chunks().0[..width], &mut worker.totals[..width * LANES]);
        let (beta_stride, learns) = (if beta.len() == width { 0 } else { width }, simd.load([*learning; LANES]));
        let (mut coupled, mut costs, mut visits) =
            (vec![[0.0; LANES]; width], vec![0.0; size], route.visits.as_slice());
        for &(document, count) in &route.documents {
            let counts = &mut documents[(document as usize - first_document) * width..][..width];
            for at in 0..width {
                let mut narrowed = [0.0; LANES];
                narrowed
                    .iter_mut()
                    .zip(&totals[at * LANES..][..LANES])
                    .for_each(|(narrow, &total)| *narrow = total as f32);
                (here[at], overall[at]) = (simd.load(counts[at]), simd.load(narrowed));
            }
            for &Visit { token, row, kind } in visits.split_off(..count as usize).unwrap_or_default() {
                let (token, row, kind) = (token as usize, row as usize, kind as usize);
                let old = state.topic(token);
                let (beta, own) = (&beta[row * beta_stride..][..width], &units[old * width..][..width]);
                let (row, mut ruled) =
                    (&mut words[(row - first_row) * width..][..width], &constants.factors[kind * width..][..width]);
                let is_coupled = kind != 0 && is_coupled[kind];
                if is_coupled {
                    couple(state, token, &mut worker.memo, &mut costs, &mut coupled);
                    ruled = &coupled[..width];
                }
                for at in 0..width {
                    let learned = simd.multiply(simd.load(own[at]), learns);
                    (here[at], overall[at]) =
                        (simd.subtract(here[at], simd.load(own[at])), simd.subtract(overall[at], learned));
                    let word = simd.multiply(
                        simd.add(simd.subtract(simd.load(row[at]), learned), simd.load(beta[at])),
                        simd.load(ruled[at]),
                    );
                    let weight =
                        simd.divide(simd.multiply(word, simd.add(here[at], simd.load(alpha[at]))), overall[at]);
                    sums[at] = if at == 0 { weight } else { simd.add(sums[at - 1], weight) };
                }
                let uniform = (rng.next_u32() >> 8) as f32 / (1 << 24) as f32;
                let mut new = topics_by_rank[simd.draw(sums, uniform)] as usize;
                // Rounding can land a draw on a topic of no weight, about once in ten million times.
                if ruled.as_flattened()[new] == 0.0 {
                    new = likeliest(ruled);
                }
                let own = &units[new * width..][..width];
                for at in 0..width {
                    (here[at], overall[at]) = (
                        simd.add(here[at], simd.load(own[at])),
                        simd.add(overall[at], simd.multiply(simd.load(own[at]), learns)),
                    );
                }
                if is_coupled {
                    state.insert(token, new)
                } else {
                    state.set(token, new)
                }
                row.as_flattened_mut()[old] -= learning;
                row.as_flattened_mut()[new] += learning;
            }
            for at in 0..width {
                let now = simd.store(here[at]);
                for lane in 0..LANES {
                    totals[at * LANES + lane] += f64::from((now[lane] - counts[at][lane]) * learning);
                }
                counts[at] = now;
            }
        }
        worker.rng = rng;
    }
}

/// Takes a token out of the rules' counts, and finds the factors of its topics.
#[inline(never)]
fn couple(state: &State, token: usize, memo: &mut Memo, costs: &mut [f64], into: &mut [Vector]) {
    state.remove(token);
    state.costs(token, memo, costs);
    factors(costs, into.as_flattened_mut());
}

#[cold]
fn likeliest(factors: &[Vector]) -> usize {
    super::argmax(factors.as_flattened().iter().map(|&factor| factor.into()))
}
