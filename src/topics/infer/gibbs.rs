//! Collapsed Gibbs sampling under rules.
//!
//! The documents are dealt into shards, and the vocabulary into as many parts. In each round of a
//! sweep every shard samples the tokens of a different part, so threads share no count but each
//! topic's total, which they see as it was when the round began. That is the one approximation,
//! and with one shard there is none. Tokens that rules tie to other documents are sampled last, alone.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::draw::{LANES, Vector};
use super::repair::{Obstacle, repair};
use super::route::{Constants, Route, Scratch, Trip, Visit, Worker, factors};
use super::start::seed_counts;
use crate::base::random::Rng;
use crate::topics::Topic;
use crate::topics::corpus::{Corpus, Level};
use crate::topics::estimate::{Priors, column_sums};
use crate::topics::plan::{Knowledge, Memo, State};

const TOKENS_A_SHARD: usize = 50_000;
const MOST_SHARDS: usize = 8;

/// At the start, how many tokens of its topic each seed in a document counts for.
const SEED_LEAN: f32 = 100.0;

struct Shard {
    first_document: usize,
    /// One for each part of the vocabulary.
    routes: Vec<Route>,
    worker: Worker,
}

pub struct Sampler<'a> {
    constants: Constants<'a>,
    /// The row of each word. Those of one part of the vocabulary are adjacent.
    rows: Vec<u32>,
    rows_a_part: usize,
    word_counts: Vec<Vector>,
    document_counts: Vec<Vector>,
    shards: Vec<Shard>,
    global_route: Route,
    worker: Worker,
    blocks: Vec<Vec<u32>>,
}

fn padded(row: impl Iterator<Item = f64>, width: usize) -> Vec<Vector> {
    let mut vectors = vec![[0.0; LANES]; width];
    vectors.as_flattened_mut().iter_mut().zip(row).for_each(|(cell, value)| *cell = value as f32);
    vectors
}

impl<'a> Sampler<'a> {
    /// `given` holds the topic-word counts of a trained model, which then stay fixed. Sampling
    /// begins from `start`, or else from the seeds. `shards` is chosen by the corpus if it is 0.
    pub fn new(
        knowledge: &'a Knowledge<'a>,
        priors: &Priors,
        given: Option<&[f32]>,
        start: Option<&[Topic]>,
        shards: usize,
        seed: u64,
    ) -> Self {
        let corpus = knowledge.corpus;
        let size = knowledge.topic_count;
        let shards =
            if shards > 0 { shards } else { 1 << (corpus.len() / TOKENS_A_SHARD).clamp(1, MOST_SHARDS).ilog2() };
        let width = size.div_ceil(LANES);
        let rows_a_part = priors.word_count.div_ceil(shards).max(1);
        let rows = deal_words(corpus, priors.word_count, shards, rows_a_part);
        let by_row = |row_of: &dyn Fn(usize) -> Vec<f64>| {
            let mut table = vec![[0.0; LANES]; shards * rows_a_part * width];
            rows.iter().enumerate().for_each(|(word, &row)| {
                table[row as usize * width..][..width].copy_from_slice(&padded(row_of(word).into_iter(), width))
            });
            table
        };
        let kind_factors = knowledge.kinds.iter().flat_map(|kind| {
            let mut row = vec![[0.0; LANES]; width];
            factors(&kind.costs, row.as_flattened_mut());
            row
        });
        let constants = Constants {
            state: State::empty(knowledge),
            width,
            alpha: padded(priors.alpha.iter().copied(), width).concat(),
            beta: if priors.beta.len() == size {
                padded(priors.beta.iter().copied(), width)
            } else {
                by_row(&|word| priors.beta(word).to_vec())
            },
            factors: kind_factors.collect(),
            is_coupled: knowledge.kinds.iter().map(|kind| kind.is_coupled()).collect(),
            topics_by_rank: (0..=width * LANES)
                .map(|rank| (rank % width * LANES + rank / width).min(width * LANES - 1) as u32)
                .collect(),
            learning: f32::from(given.is_none()),
        };
        let mut totals: Vec<_> = priors
            .beta_sums()
            .iter()
            .zip(column_sums(given.unwrap_or_default(), size))
            .map(|(prior, count)| prior + count)
            .collect();
        totals.resize(width * LANES, 1.0);
        let worker = |stream: usize| Worker {
            rng: Rng::seed_from_u64(seed.wrapping_mul(1 << 11).wrapping_add(stream as u64)),
            scratch: Scratch { memo: Memo::default(), costs: vec![0.0; size] },
            totals: totals.clone(),
        };

        let mut sampler = Self {
            word_counts: by_row(&|word| {
                given.map_or(Vec::new(), |counts| {
                    counts[word * size..][..size].iter().map(|&count| count.into()).collect()
                })
            }),
            document_counts: vec![[0.0; LANES]; corpus.group_count(Level::Document) * width],
            shards: (0..shards)
                .map(|shard| Shard {
                    first_document: 0,
                    routes: vec![Route::default(); shards],
                    worker: worker(shard + 1),
                })
                .collect(),
            global_route: Route::default(),
            worker: worker(0),
            blocks: knowledge.blocks(),
            constants,
            rows,
            rows_a_part,
        };
        sampler.plan_routes();
        match start {
            Some(topics) => topics.iter().enumerate().for_each(|(token, &topic)| sampler.insert(token, topic.into())),
            None => sampler.start_from_seeds(priors),
        }
        sampler.constants.state.is_complete = true;
        sampler
    }

    pub fn state(&self) -> &State<'a> {
        &self.constants.state
    }

    /// Moves to a state that keeps the hard rules. No later sweep leaves those states.
    pub fn keep_hard_rules(&mut self) -> Result<(), Obstacle> {
        let repaired = repair(self.state().knowledge, self.state().topics())?;
        for (token, new) in repaired.into_iter().map(usize::from).enumerate() {
            let old = self.state().topic(token);
            if new != old {
                self.state().remove(token);
                self.count(token, old, -1.0);
                self.insert(token, new);
            }
        }
        Ok(())
    }

    fn plan_routes(&mut self) {
        let knowledge = self.constants.state.knowledge;
        let shards = self.shards.len();
        for document in 0..knowledge.corpus.group_count(Level::Document) {
            let tokens = knowledge.corpus.tokens(Level::Document, document);
            let shard = (tokens.start * shards / knowledge.corpus.len().max(1)).min(shards - 1);
            self.shards[shard + 1..].iter_mut().for_each(|later| later.first_document = document + 1);
            for token in tokens {
                let row = self.rows[knowledge.corpus.words[token] as usize];
                let route = if knowledge.kind(token).is_global && shards > 1 {
                    &mut self.global_route
                } else {
                    &mut self.shards[shard].routes[row as usize / self.rows_a_part]
                };
                route.visits.push(Visit { token: token as u32, row, kind: knowledge.token_kinds[token] });
                match route.documents.last_mut().filter(|(last, _)| *last == document as u32) {
                    Some((_, visits)) => *visits += 1,
                    None => route.documents.push((document as u32, 1)),
                }
            }
        }
    }

    /// Each token is drawn given those before it, in a document that leans toward its seeds' topics.
    /// Documents with seeds go first, so that they name the topics that the others then join.
    fn start_from_seeds(&mut self, priors: &Priors) {
        let knowledge = self.constants.state.knowledge;
        let corpus = knowledge.corpus;
        let size = knowledge.topic_count;
        let seeds = seed_counts(knowledge, priors).documents;
        let clarity = |document: usize| {
            let row = &seeds[document * size..][..size];
            2.0 * row.iter().copied().fold(0.0, f32::max) - row.iter().sum::<f32>()
        };
        let mut documents: Vec<_> = (0..corpus.group_count(Level::Document)).collect();
        rand::seq::SliceRandom::shuffle(documents.as_mut_slice(), &mut self.worker.rng);
        documents.sort_by(|&left, &right| clarity(right).total_cmp(&clarity(left)));
        let (mut costs, mut weights) = (vec![0.0; size], vec![0.0; size]);
        for document in documents {
            let seeds = &seeds[document * size..][..size];
            for token in corpus.tokens(Level::Document, document) {
                self.constants.state.costs(token, &mut self.worker.scratch.memo, &mut costs);
                factors(&costs, &mut weights);
                let (words, counts) = self.rows_of(token);
                let alpha = &self.constants.alpha;
                let beta = priors.beta(corpus.words[token] as usize);
                let mut total = 0.0;
                for topic in 0..size {
                    let word = (words[topic] + beta[topic] as f32) / self.worker.totals[topic] as f32;
                    total += weights[topic] * word * (counts[topic] + alpha[topic] + SEED_LEAN * seeds[topic]);
                    weights[topic] = total;
                }
                let target = total * self.worker.rng.random::<f32>();
                let topic = weights[..size - 1].iter().filter(|&&sum| sum <= target).count();
                self.insert(token, topic);
            }
        }
    }

    /// The counts of a token's word, and of its document.
    fn rows_of(&self, token: usize) -> (&[f32], &[f32]) {
        let corpus = self.state().knowledge.corpus;
        let width = self.constants.width;
        let row = self.rows[corpus.words[token] as usize] as usize;
        let document = corpus.group(Level::Document, token);
        (
            self.word_counts[row * width..][..width].as_flattened(),
            self.document_counts[document * width..][..width].as_flattened(),
        )
    }

    /// The weight that LDA alone gives a removed token's topic.
    fn predictive(&self, token: usize, topic: usize) -> f64 {
        let Constants { state, width, alpha, beta, .. } = &self.constants;
        let (words, counts) = self.rows_of(token);
        let row =
            if beta.len() == *width { 0 } else { self.rows[state.knowledge.corpus.words[token] as usize] as usize };
        f64::from(words[topic] + beta[row * width..].as_flattened()[topic]) * f64::from(counts[topic] + alpha[topic])
            / self.worker.totals[topic]
    }

    fn insert(&mut self, token: usize, topic: usize) {
        self.constants.state.insert(token, topic);
        self.count(token, topic, 1.0);
    }

    fn count(&mut self, token: usize, topic: usize, change: f32) {
        let corpus = self.constants.state.knowledge.corpus;
        let stride = self.constants.width * LANES;
        self.word_counts.as_flattened_mut()[self.rows[corpus.words[token] as usize] as usize * stride + topic] +=
            change * self.constants.learning;
        self.document_counts.as_flattened_mut()[corpus.group(Level::Document, token) * stride + topic] += change;
        self.worker.totals[topic] += f64::from(change * self.constants.learning);
    }

    pub fn sweep(&mut self) {
        let constants = &self.constants;
        let count = self.shards.len();
        for round in 0..count {
            let mut parts: Vec<_> =
                self.word_counts.chunks_mut(self.rows_a_part * constants.width).enumerate().collect();
            parts.rotate_left(round);
            let mut rest = self.document_counts.as_mut_slice();
            let mut documents: Vec<_> = self
                .shards
                .iter()
                .rev()
                .filter_map(|shard| rest.split_off_mut(shard.first_document * constants.width..))
                .collect();
            documents.reverse();
            let mut trips =
                self.shards.iter_mut().zip(parts).zip(documents).map(|((shard, (part, words)), documents)| {
                    shard.worker.totals.copy_from_slice(&self.worker.totals);
                    Trip {
                        route: &shard.routes[part],
                        worker: &mut shard.worker,
                        words: (words, part * self.rows_a_part),
                        documents: (documents, shard.first_document),
                    }
                });
            let in_pairs = count > rayon::current_num_threads();
            let convoys: Vec<_> =
                std::iter::from_fn(|| Some((trips.next()?, if in_pairs { trips.next() } else { None }))).collect();
            convoys.into_par_iter().for_each(|(first, second)| constants.follow(first, second));
            for (topic, total) in self.worker.totals.iter_mut().enumerate() {
                *total += self.shards.iter().map(|shard| (shard.worker.totals[topic] - *total).round()).sum::<f64>();
            }
        }
        let words = (self.word_counts.as_mut_slice(), 0);
        let documents = (self.document_counts.as_mut_slice(), 0);
        constants.follow(Trip { route: &self.global_route, worker: &mut self.worker, words, documents }, None);
        let blocks = std::mem::take(&mut self.blocks);
        blocks.iter().for_each(|block| self.move_together(block));
        self.blocks = blocks;
    }

    /// A Metropolis–Hastings move for tokens that share a topic. It proposes a topic for all of them
    /// by LDA alone, and accepts it by what the rules make of the change.
    fn move_together(&mut self, block: &[u32]) {
        let tokens = || block.iter().map(|&token| token as usize);
        let size = self.state().knowledge.topic_count;
        let old = self.state().topic(block[0] as usize);
        if tokens().any(|token| self.state().topic(token) != old) {
            return;
        }
        tokens().for_each(|token| self.count(token, old, -1.0));
        let proposals: Vec<_> = (0..size)
            .map(|topic| {
                let log = tokens()
                    .map(|token| (self.predictive(token, topic).ln(), self.count(token, topic, 1.0)).0)
                    .sum::<f64>();
                tokens().for_each(|token| self.count(token, topic, -1.0));
                log - (-self.worker.rng.random::<f64>().ln()).ln()
            })
            .collect();
        let mut topic = super::argmax(proposals.into_iter());
        if topic != old {
            let (state, mut costs) = (&self.constants.state, vec![0.0; size]);
            let mut shift = |from: usize, to: usize| {
                let changes = tokens().map(|token| {
                    state.remove(token);
                    state.costs(token, &mut self.worker.scratch.memo, &mut costs);
                    state.insert(token, to);
                    costs[to] - costs[from]
                });
                changes.sum::<f64>()
            };
            if shift(old, topic) > -self.worker.rng.random::<f64>().ln() {
                shift(topic, old);
                topic = old;
            }
        }
        tokens().for_each(|token| self.count(token, topic, 1.0));
    }
}

/// Deals the words out like cards, commonest first, so that the parts have about as many tokens.
fn deal_words(corpus: &Corpus, word_count: usize, parts: usize, rows_a_part: usize) -> Vec<u32> {
    let mut counts = vec![0_u32; word_count];
    corpus.words.iter().for_each(|&word| counts[word as usize] += 1);
    let mut order: Vec<_> = (0..word_count).collect();
    order.sort_by_key(|&word| std::cmp::Reverse(counts[word]));
    let mut rows = vec![0; word_count];
    for (rank, word) in order.into_iter().enumerate() {
        let deal = rank / parts;
        let seat = rank % parts;
        rows[word] = (if deal.is_multiple_of(2) { seat } else { parts - 1 - seat } * rows_a_part + deal) as u32;
    }
    rows
}
