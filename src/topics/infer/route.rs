//! The sampler's inner loop: one thread redrawing the topics of lists of tokens.

use rand::Rng as _;

use super::draw::{Instructions, Job, LANES, Vector, dispatch};
use crate::base::random::Rng;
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

/// Tokens to sample, document by document in increasing order.
#[derive(Clone, Default)]
pub struct Route {
    pub visits: Vec<Visit>,
    /// Each document, and how many of the visits are its own.
    pub documents: Vec<(u32, u32)>,
}

/// Room for working out what the rules charge for each topic.
pub struct Scratch {
    pub memo: Memo,
    pub costs: Vec<f64>,
}

/// Aligned so that two threads' generators never share a cache line.
#[repr(align(128))]
pub struct Worker {
    pub rng: Rng,
    pub scratch: Scratch,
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

/// A route, with all that following it changes.
pub struct Trip<'a> {
    pub route: &'a Route,
    pub worker: &'a mut Worker,
    pub words: Window<'a>,
    pub documents: Window<'a>,
}

/// Each draw waits for the one before it, so a thread makes two trips in step: the processor works
/// on one while the other waits. The trips share nothing, so the result is the same as one by one.
struct Convoy<'a>(&'a Constants<'a>, Trip<'a>, Option<Trip<'a>>);

impl Constants<'_> {
    pub fn follow(&self, first: Trip, second: Option<Trip>) {
        dispatch(Convoy(self, first, second));
    }
}

impl Job for Convoy<'_> {
    /// A width that is known when compiling lets whole rows stay in registers.
    #[inline(always)]
    fn run(self, simd: impl Instructions) {
        let zero = simd.load([0.0; LANES]);
        macro_rules! in_registers {
            ($($width:literal)*) => {
                match self.0.width {
                    $($width => self.sample(simd, &mut [zero; $width]),)*
                    width => self.sample(simd, &mut vec![zero; width]),
                }
            };
        }
        in_registers!(1 2 3 4 5 6 7);
    }
}

impl Convoy<'_> {
    #[inline(always)]
    fn sample<I: Instructions>(self, simd: I, sums: &mut [I::Register]) {
        let Self(constants, first, second) = self;
        let mut rows = vec![[0.0; LANES]; 3 * sums.len()];
        let (coupled, shares) = rows.split_at_mut(sums.len());
        let (first_shares, second_shares) = shares.split_at_mut(sums.len());
        let mut first = RouteCursor::new(constants, first, first_shares);
        let mut second = second.map(|trip| RouteCursor::new(constants, trip, second_shares));
        loop {
            let mut has_moved = first.step(simd, sums, coupled);
            if let Some(second) = &mut second {
                has_moved |= second.step(simd, sums, coupled);
            }
            if !has_moved {
                break;
            }
        }
    }
}

/// A trip under way. Its rows are cut to the width beforehand, so that one bounds check serves them all.
struct RouteCursor<'a> {
    constants: &'a Constants<'a>,
    words: Window<'a>,
    later_documents: Window<'a>,
    documents_left: &'a [(u32, u32)],
    later_visits: &'a [Visit],
    /// Those left in this document. The first is already out of the counts.
    visits: &'a [Visit],
    here: &'a mut [f32],
    alpha: &'a [f32],
    totals: &'a mut [f64],
    /// For each topic, the document's count plus alpha, over the topic's total.
    shares: &'a mut [f32],
    learning: f32,
    rng: &'a mut Rng,
    scratch: &'a mut Scratch,
}

impl<'a> RouteCursor<'a> {
    #[inline(always)]
    fn new(constants: &'a Constants<'a>, trip: Trip<'a>, shares: &'a mut [Vector]) -> Self {
        let Worker { rng, scratch, totals } = trip.worker;
        let shares = shares.as_flattened_mut();
        Self {
            constants,
            words: trip.words,
            later_documents: trip.documents,
            documents_left: &trip.route.documents,
            later_visits: &trip.route.visits,
            visits: &[],
            here: &mut [],
            alpha: &constants.alpha[..shares.len()],
            totals: &mut totals[..shares.len()],
            shares,
            learning: constants.learning,
            rng,
            scratch,
        }
    }

    /// Moves to the next document, if there is one.
    #[inline(always)]
    fn turn_page(&mut self, width: usize) -> bool {
        let Some(&(document, count)) = self.documents_left.split_off_first() else { return false };
        let (rows, first) = std::mem::take(&mut self.later_documents);
        let (here, later) = rows[(document as usize - first) * width..].split_at_mut(width);
        for (topic, count) in here.as_flattened().iter().enumerate() {
            self.shares[topic] = (count + self.alpha[topic]) / self.totals[topic] as f32;
        }
        (self.here, self.later_documents) = (here.as_flattened_mut(), (later, document as usize + 1));
        self.visits = self.later_visits.split_off(..count as usize).unwrap_or_default();
        self.lift_next(width);
        true
    }

    #[inline(always)]
    fn count(&mut self, width: usize, row: u32, topic: usize, change: f32) {
        let (words, first_row) = &mut self.words;
        let learned = change * self.learning;
        let here = self.here[topic] + change;
        let total = self.totals[topic] + f64::from(learned);
        self.here[topic] = here;
        self.totals[topic] = total;
        self.shares[topic] = (here + self.alpha[topic]) / total as f32;
        words.as_flattened_mut()[(row as usize - *first_row) * width * LANES + topic] += learned;
    }

    /// A vector cannot be loaded until a number stored into it has settled. Taking the next token
    /// out a step early gives it that time, while the other trip draws.
    #[inline(always)]
    fn lift_next(&mut self, width: usize) {
        if let Some(visit) = self.visits.first() {
            self.count(width, visit.row, self.constants.state.topic(visit.token as usize), -1.0);
        }
    }

    /// Redraws one token, or moves to the next document. False once the route is done.
    #[inline(always)]
    fn step<I: Instructions>(&mut self, simd: I, sums: &mut [I::Register], coupled: &mut [Vector]) -> bool {
        let Constants { state, beta, topics_by_rank, is_coupled, factors, .. } = self.constants;
        let width = sums.len();
        let Some(&visit) = self.visits.split_off_first() else { return self.turn_page(width) };
        let token = visit.token as usize;
        let row = visit.row as usize;
        let kind = visit.kind as usize;
        let (words, first_row) = &self.words;

        let beta = &beta[if beta.len() == width { 0 } else { row * width }..][..width];
        let counts = &words[(row - *first_row) * width..][..width];
        let shares = &self.shares.as_chunks().0[..width];
        let mut ruled = &factors[kind * width..][..width];
        let is_coupled = kind != 0 && is_coupled[kind];
        if is_coupled {
            couple(state, token, self.scratch, coupled);
            ruled = &coupled[..width];
        }
        for at in 0..width {
            let word = simd.multiply(simd.add(simd.load(counts[at]), simd.load(beta[at])), simd.load(ruled[at]));
            let weight = simd.multiply(word, simd.load(shares[at]));
            sums[at] = if at == 0 { weight } else { simd.add(sums[at - 1], weight) };
        }
        let uniform = (self.rng.next_u32() >> 8) as f32 / (1 << 24) as f32;
        let mut new = topics_by_rank[simd.draw(sums, uniform)] as usize;
        // Rounding can land a draw on a topic of no weight, about once in ten million times.
        if ruled.as_flattened()[new] == 0.0 {
            new = likeliest(ruled);
        }
        if is_coupled {
            state.insert(token, new)
        } else {
            state.set(token, new)
        }
        self.count(width, visit.row, new, 1.0);
        self.lift_next(width);
        true
    }
}

/// Takes a token out of the rules' counts, and finds the factors of its topics.
#[inline(never)]
fn couple(state: &State, token: usize, Scratch { memo, costs }: &mut Scratch, into: &mut [Vector]) {
    state.remove(token);
    state.costs(token, memo, costs);
    factors(costs, into.as_flattened_mut());
}

#[cold]
fn likeliest(factors: &[Vector]) -> usize {
    super::argmax(factors.as_flattened().iter().map(|&factor| factor.into()))
}
