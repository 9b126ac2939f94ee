//! The sampler's inner loop: one thread redrawing the topics of lists of tokens.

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

/// Aligned so that two threads' generators never share a cache line.
#[repr(align(128))]
pub struct Worker {
    pub rng: Rng,
    pub memo: Memo,
    /// Room for the cost of each topic.
    pub costs: Vec<f64>,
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
                    $($width => self.sample(simd, [zero; $width]),)*
                    width => self.sample(simd, vec![zero; width]),
                }
            };
        }
        in_registers!(1 2 3 4 5 6 7);
    }
}

impl Convoy<'_> {
    #[inline(always)]
    fn sample<I: Instructions, Row: Clone + AsMut<[I::Register]>>(self, simd: I, mut sums: Row) {
        let Self(constants, first, second) = self;
        let mut first = Traveller::new(first, &sums);
        let mut second = second.map(|trip| Traveller::new(trip, &sums));
        let mut coupled = vec![[0.0; LANES]; constants.width];
        loop {
            let mut has_moved = first.step(simd, constants, sums.as_mut(), &mut coupled);
            if let Some(second) = &mut second {
                has_moved |= second.step(simd, constants, sums.as_mut(), &mut coupled);
            }
            if !has_moved {
                break;
            }
        }
    }
}

/// A trip under way. The counts that link one draw to the next are mirrored in `here` (the
/// document's) and `overall` (the totals), and change by adding a row of `units`. Storing one number
/// and loading its vector again would take several times as long.
struct Traveller<'a, Row> {
    trip: Trip<'a>,
    documents_left: &'a [(u32, u32)],
    later_visits: &'a [Visit],
    document: Option<usize>,
    visits: std::slice::Iter<'a, Visit>,
    here: Row,
    overall: Row,
}

impl<'a, Row: Clone> Traveller<'a, Row> {
    #[inline(always)]
    fn new(trip: Trip<'a>, row: &Row) -> Self {
        let (documents_left, later_visits) = (trip.route.documents.as_slice(), trip.route.visits.as_slice());
        let (here, overall) = (row.clone(), row.clone());
        Self { trip, documents_left, later_visits, document: None, visits: [].iter(), here, overall }
    }

    /// Writes back the counts of the document that is done, and fetches the next one's if there is one.
    #[inline(always)]
    fn turn_page<I: Instructions>(&mut self, simd: I, learning: f32) -> bool
    where
        Row: AsMut<[I::Register]>,
    {
        let (here, overall) = (self.here.as_mut(), self.overall.as_mut());
        let (width, (documents, first_document)) = (here.len(), &mut self.trip.documents);
        let totals = &mut self.trip.worker.totals.as_chunks_mut::<LANES>().0[..width];
        if let Some(document) = self.document.take() {
            let counts = &mut documents[document * width..][..width];
            for at in 0..width {
                let now = simd.store(here[at]);
                for lane in 0..LANES {
                    totals[at][lane] += f64::from((now[lane] - counts[at][lane]) * learning);
                }
                counts[at] = now;
            }
        }
        let Some(&(document, count)) = self.documents_left.split_off_first() else { return false };
        let document = *self.document.insert(document as usize - *first_document);
        self.visits = self.later_visits.split_off(..count as usize).unwrap_or_default().iter();
        let counts = &documents[document * width..][..width];
        for at in 0..width {
            let mut narrowed = [0.0; LANES];
            narrowed.iter_mut().zip(&totals[at]).for_each(|(narrow, &total)| *narrow = total as f32);
            (here[at], overall[at]) = (simd.load(counts[at]), simd.load(narrowed));
        }
        true
    }

    /// Redraws one token, or moves to the next document. False once the route is done.
    #[inline(always)]
    fn step<I: Instructions>(
        &mut self,
        simd: I,
        constants: &Constants,
        sums: &mut [I::Register],
        coupled: &mut [Vector],
    ) -> bool
    where
        Row: AsMut<[I::Register]>,
    {
        let Constants { state, alpha, beta, units, topics_by_rank, learning, is_coupled, .. } = constants;
        let Some(&Visit { token, row, kind }) = self.visits.next() else { return self.turn_page(simd, *learning) };
        let (token, row, kind) = (token as usize, row as usize, kind as usize);
        let (here, overall, width) = (self.here.as_mut(), self.overall.as_mut(), sums.len());
        let Trip { worker, words: (words, first_row), .. } = &mut self.trip;

        let (old, learns) = (state.topic(token), simd.load([*learning; LANES]));
        let (alpha, own) = (&alpha.as_chunks().0[..width], &units[old * width..][..width]);
        let beta = &beta[if beta.len() == width { 0 } else { row * width }..][..width];
        let row = &mut words[(row - *first_row) * width..][..width];
        let mut ruled = &constants.factors[kind * width..][..width];
        let is_coupled = kind != 0 && is_coupled[kind];
        if is_coupled {
            couple(state, token, worker, coupled);
            ruled = &coupled[..width];
        }
        for at in 0..width {
            let learned = simd.multiply(simd.load(own[at]), learns);
            (here[at], overall[at]) =
                (simd.subtract(here[at], simd.load(own[at])), simd.subtract(overall[at], learned));
            let word = simd.add(simd.subtract(simd.load(row[at]), learned), simd.load(beta[at]));
            let word = simd.multiply(word, simd.load(ruled[at]));
            let weight = simd.divide(simd.multiply(word, simd.add(here[at], simd.load(alpha[at]))), overall[at]);
            sums[at] = if at == 0 { weight } else { simd.add(sums[at - 1], weight) };
        }
        let uniform = (worker.rng.next_u32() >> 8) as f32 / (1 << 24) as f32;
        let mut new = topics_by_rank[simd.draw(sums, uniform)] as usize;
        // Rounding can land a draw on a topic of no weight, about once in ten million times.
        if ruled.as_flattened()[new] == 0.0 {
            new = likeliest(ruled);
        }
        let own = &units[new * width..][..width];
        for at in 0..width {
            here[at] = simd.add(here[at], simd.load(own[at]));
            overall[at] = simd.add(overall[at], simd.multiply(simd.load(own[at]), learns));
        }
        if is_coupled {
            state.insert(token, new)
        } else {
            state.set(token, new)
        }
        row.as_flattened_mut()[old] -= learning;
        row.as_flattened_mut()[new] += learning;
        true
    }
}

/// Takes a token out of the rules' counts, and finds the factors of its topics.
#[inline(never)]
fn couple(state: &State, token: usize, worker: &mut Worker, into: &mut [Vector]) {
    state.remove(token);
    state.costs(token, &mut worker.memo, &mut worker.costs);
    factors(&worker.costs, into.as_flattened_mut());
}

#[cold]
fn likeliest(factors: &[Vector]) -> usize {
    super::argmax(factors.as_flattened().iter().map(|&factor| factor.into()))
}
