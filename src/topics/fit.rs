//! Fits a topic model by the chosen method, and applies one to new documents.

use super::Topic;
use super::corpus::Corpus;
use super::estimate::{Counts, Priors};
use super::infer::{Sampler, ascend, mir, walk_and_estimate};
use super::plan::{Knowledge, Planning, State};
use crate::check::program::Program;
use crate::check::settings::{Inference, LdaSettings};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::progress::Progress;

/// The last sweeps are averaged, which steadies φ and θ at almost no cost.
const AVERAGED_SWEEPS: usize = 16;

/// For new documents, whose topics settle quickly because φ is fixed.
const FOLD_IN_SWEEPS: usize = 50;

const MENDING_ROUNDS: usize = 5;

pub struct Fitted {
    pub topics: Vec<Topic>,
    /// Of the last state, or a mean over the last states of a chain.
    pub counts: Counts,
}

impl Fitted {
    fn of(corpus: &Corpus, priors: &Priors, topics: Vec<Topic>) -> Self {
        Self { counts: Counts::of(corpus, priors, &topics), topics }
    }

    pub fn by_sampling(mut sampler: Sampler, priors: &Priors, sweeps: usize, progress: &dyn Progress) -> Self {
        let corpus = sampler.state().knowledge.corpus;
        // A power of two, so that the shares add up without rounding.
        let (mut counts, averaged) =
            (Counts::zero(corpus, priors), 1 << (sweeps / 2).clamp(1, AVERAGED_SWEEPS).ilog2());
        for remaining in (0..sweeps).rev() {
            sampler.sweep();
            if remaining < averaged {
                counts.add(corpus, priors, &sampler.state().topics(), (averaged as f32).recip());
            }
            progress.advance(1);
        }
        Self { topics: sampler.state().topics(), counts }
    }

    /// `knowledge` holds the rules of `program`, lifted where they can be.
    pub fn new(
        program: &Program,
        settings: &LdaSettings,
        knowledge: &Knowledge,
        priors: &Priors,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (corpus, seed, effort) = (knowledge.corpus, program.settings.train.seed, [settings.rounds, settings.steps]);
        // As in the paper, Mir starts from sampling under the rules on single tokens, and M+L under none.
        let starting = match settings.inference {
            Inference::Gibbs | Inference::Ascent => None,
            Inference::Mir => Some(knowledge.uncoupled()),
            Inference::WalkSat => Some(Knowledge::none(corpus, knowledge.topic_count)),
        };
        progress.begin("sampling", settings.sweeps);
        let sampler = Sampler::new(starting.as_ref().unwrap_or(knowledge), priors, None, None, settings.shards, seed);
        let sampled = Self::by_sampling(sampler, priors, settings.sweeps, progress);
        let grounded =
            || Knowledge::new(program, corpus, Planning { may_lift: false, most_instances: settings.instances });
        let mut topics = match settings.inference {
            _ if settings.rounds == 0 => return sampled.keeping_hard_rules(program, knowledge),
            Inference::Gibbs => return sampled.keeping_hard_rules(program, knowledge),
            Inference::Ascent => {
                let state = State::of(knowledge, &sampled.topics);
                ascend(&state, priors, settings.rounds, progress);
                state.topics()
            }
            Inference::Mir => mir(&grounded()?, priors, &sampled.topics, effort, seed, progress),
            Inference::WalkSat => walk_and_estimate(&grounded()?, priors, &sampled.topics, effort, seed, progress),
        };
        // The paper's methods know no hard rules, so lifted ascent mends what they leave broken.
        if program.rules.iter().any(|rule| rule.is_hard()) && starting.is_some() {
            let state = State::of(knowledge, &topics);
            ascend(&state, priors, MENDING_ROUNDS, progress);
            topics = state.topics();
        }
        Self::of(corpus, priors, topics).keeping_hard_rules(program, knowledge)
    }

    /// Topics for new documents, given a trained model's topic-word counts. Only their θ is of use.
    pub fn folded_in(knowledge: &Knowledge, priors: &Priors, word_counts: &[f32], seed: u64) -> Self {
        Self::by_sampling(
            Sampler::new(knowledge, priors, Some(word_counts), None, 0, seed),
            priors,
            FOLD_IN_SWEEPS,
            &crate::progress::Silent,
        )
    }

    pub fn keeping_hard_rules(self, program: &Program, knowledge: &Knowledge) -> Result<Self> {
        let violations = if program.rules.iter().any(|rule| rule.is_hard()) {
            State::of(knowledge, &self.topics).violations()
        } else {
            Vec::new()
        };
        let Some((rule, broken)) =
            program.rules.iter().zip(violations).find(|(rule, broken)| rule.is_hard() && *broken > 0.0)
        else {
            return Ok(self);
        };
        let message = format!(
            "no topics were found that keep the hard rule `{}`: {broken} of its instances stay broken",
            rule.name
        );
        Err(Diagnostic::error(Code::Contradiction, &rule.span, message)
            .help("it may contradict another hard rule; give one of them a weight")
            .into())
    }

    /// Q: the log posterior at the floored maximum of φ and θ, less the weight of the broken instances.
    /// `phi` stands in for the corpus's own, to score held-out documents.
    pub fn objective(&self, knowledge: &Knowledge, priors: &Priors, phi: Option<&[f64]>) -> f64 {
        let counts = Counts::of(knowledge.corpus, priors, &self.topics);
        let own = if phi.is_none() { priors.phi(&counts.words, true) } else { Vec::new() };
        priors.objective(&counts, phi.unwrap_or(&own), &priors.theta(&counts.documents, true))
            - State::of(knowledge, &self.topics).penalty()
    }
}
