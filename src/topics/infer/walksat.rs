//! M+L, the paper's MaxWalkSAT alternated with LDA. Unlike the authors' program, a greedy step
//! compares gains in Q, so that φ and θ count as well as the rules.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::argmax;
use super::ascent::Fit;
use crate::base::progress::Progress;
use crate::base::random::Rng;
use crate::topics::Topic;
use crate::topics::estimate::{Counts, Priors};
use crate::topics::interpret::Fixed;
use crate::topics::plan::{Knowledge, Memo, State};

/// How often a step is random rather than greedy.
const NOISE: f64 = 0.05;

/// Every rule of `knowledge` must be grounded. Returns the best topics that any round ended with.
pub fn walk_and_estimate(
    knowledge: &Knowledge,
    priors: &Priors,
    start: &[Topic],
    [rounds, steps]: [usize; 2],
    seed: u64,
    progress: &dyn Progress,
) -> Vec<Topic> {
    let corpus = knowledge.corpus;
    let size = knowledge.topic_count;
    let rng = &mut Rng::seed_from_u64(seed);
    let (state, mut memo, mut costs) = (State::of(knowledge, start), Memo::default(), vec![0.0; size]);
    let rules: Vec<_> = knowledge.grounded().map(|(_, grounded)| grounded).collect();
    let is_broken =
        |&(rule, instance): &(usize, usize)| rules[rule].breach(instance, &Fixed(|token| state.topic(token))) > 0.0;
    let mut best = (f64::NEG_INFINITY, Vec::new());
    progress.begin("running M+L", rounds);
    for round in 0..=rounds {
        let topics = state.topics();
        let counts = Counts::of(corpus, priors, &topics);
        let objective =
            priors.objective(&counts, &priors.phi(&counts.words, true), &priors.theta(&counts.documents, true))
                - state.penalty();
        if objective > best.0 {
            best = (objective, topics);
        }
        if round == rounds {
            break;
        }
        let fit = Fit::new(priors, &counts);
        (0..corpus.len())
            .filter(|&token| knowledge.token_kinds[token] == 0)
            .for_each(|token| state.set(token, argmax(fit.of(corpus, token))));

        // Every broken instance is in this list. One that has since been mended leaves it when it is drawn.
        let all = rules
            .iter()
            .enumerate()
            .flat_map(|(rule, grounded)| (0..grounded.len()).map(move |instance| (rule, instance)));
        let (mut suspects, mut taken): (indexmap::IndexSet<_, rustc_hash::FxBuildHasher>, _) =
            (all.filter(is_broken).collect(), 0);
        while taken < steps && !suspects.is_empty() {
            let at = rng.random_range(0..suspects.len());
            if !is_broken(&suspects[at]) {
                suspects.swap_remove_index(at);
                continue;
            }
            taken += 1;
            let tokens = rules[suspects[at].0].tokens(suspects[at].1);
            let mut step =
                (f64::NEG_INFINITY, tokens.choose(rng).map_or(0, |&token| token as usize), rng.random_range(0..size));
            if !rng.random_bool(NOISE) {
                for token in tokens.iter().map(|&token| token as usize) {
                    state.costs(token, &mut memo, &mut costs);
                    costs.iter_mut().zip(fit.of(corpus, token)).for_each(|(cost, fit)| *cost -= fit);
                    let moves = (0..size)
                        .filter(|&topic| topic != state.topic(token))
                        .map(|topic| (costs[state.topic(token)] - costs[topic], token, topic));
                    step = moves.fold(step, |best, next| if next.0 > best.0 { next } else { best });
                }
            }
            state.set(step.1, step.2);
            let touched = rules
                .iter()
                .enumerate()
                .flat_map(|(rule, grounded)| grounded.readers(step.1).map(move |instance| (rule, instance)));
            suspects.extend(touched.filter(is_broken));
        }
        progress.advance(1);
    }
    best.1
}
