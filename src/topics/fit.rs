//! Fits a topic model by the chosen method, and applies one to new documents.

use super::corpus::Corpus;
use super::estimate::{Counts, Priors};
use super::infer::{Obstacle, Sampler, ascend, mir, repair, walk_and_estimate};
use super::plan::{Knowledge, Planning, State};
use super::{Contradiction, Topic};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::progress::Progress;
use crate::lang::program::Program;
use crate::lang::settings::{Inference, LdaSettings};

/// The last sweeps are averaged, which steadies φ and θ at almost no cost.
const AVERAGED_SWEEPS: usize = 16;

/// For new documents, whose topics settle quickly because φ is fixed.
const FOLD_IN_SWEEPS: usize = 50;

const MENDING_ROUNDS: usize = 5;

pub struct Fitted {
    pub topics: Vec<Topic>,
    /// Of the last state, or a mean over the last states of a chain.
    pub counts: Counts,
    /// Why the topics may break a hard rule.
    obstacle: Option<Obstacle>,
}

impl Fitted {
    fn of(corpus: &Corpus, priors: &Priors, topics: Vec<Topic>) -> Self {
        Self { counts: Counts::of(corpus, priors, &topics), topics, obstacle: None }
    }

    pub fn by_sampling(mut sampler: Sampler, priors: &Priors, sweeps: usize, progress: &dyn Progress) -> Self {
        let corpus = sampler.state().knowledge.corpus;
        // A power of two, so that the shares add up without rounding.
        let mut counts = Counts::zero(corpus, priors);
        let averaged = 1 << (sweeps / 2).clamp(1, AVERAGED_SWEEPS).ilog2();
        let mut obstacle = None;
        for remaining in (0..sweeps).rev() {
            // By halfway sampling has mended what it can, and no sweep has been averaged yet.
            if remaining == (sweeps - 1) / 2 {
                obstacle = sampler.keep_hard_rules().err();
            }
            sampler.sweep();
            if remaining < averaged {
                counts.add(corpus, priors, &sampler.state().topics(), (averaged as f32).recip());
            }
            progress.advance(1);
        }
        Self { topics: sampler.state().topics(), counts, obstacle }
    }

    /// `knowledge` holds the rules of `program`, lifted where they can be. The caller must still ask
    /// [`keeping_hard_rules`](Self::keeping_hard_rules).
    pub fn new(
        program: &Program,
        settings: &LdaSettings,
        knowledge: &Knowledge,
        priors: &Priors,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let corpus = knowledge.corpus;
        let seed = program.settings.train.seed;
        let effort = [settings.rounds, settings.steps];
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
        let ascended = |topics: &[Topic], rounds: usize| {
            let state = State::of(knowledge, topics);
            ascend(&state, priors, rounds, progress);
            state.topics()
        };
        let has_hard_rules = program.rules.iter().any(|rule| rule.is_hard());
        let topics = match settings.inference {
            Inference::Gibbs => return Ok(sampled),
            _ if settings.rounds == 0 && (starting.is_none() || !has_hard_rules) => return Ok(sampled),
            _ if settings.rounds == 0 => sampled.topics,
            Inference::Ascent => {
                let topics = ascended(&sampled.topics, settings.rounds);
                return Ok(Self { obstacle: sampled.obstacle, ..Self::of(corpus, priors, topics) });
            }
            Inference::Mir => mir(&grounded()?, priors, &sampled.topics, effort, seed, progress),
            Inference::WalkSat => walk_and_estimate(&grounded()?, priors, &sampled.topics, effort, seed, progress),
        };
        if !has_hard_rules {
            return Ok(Self::of(corpus, priors, topics));
        }
        // The paper's methods know no hard rules, so lifted ascent mends what they leave broken, and a solver the rest.
        let topics = ascended(&topics, MENDING_ROUNDS);
        Ok(match repair(knowledge, topics.clone()) {
            Ok(repaired) if repaired == topics => Self::of(corpus, priors, repaired),
            Ok(repaired) => Self::of(corpus, priors, ascended(&repaired, MENDING_ROUNDS)),
            Err(obstacle) => Self { obstacle: Some(obstacle), ..Self::of(corpus, priors, topics) },
        })
    }

    /// Topics for new documents, given a trained model's topic-word counts. Only their θ is of use.
    pub fn folded_in(knowledge: &Knowledge, priors: &Priors, word_counts: &[f32], seed: u64) -> Self {
        Self::by_sampling(
            Sampler::new(knowledge, priors, Some(word_counts), None, 0, seed),
            priors,
            FOLD_IN_SWEEPS,
            &crate::base::progress::Silent,
        )
    }

    /// Those that were proven on the way, which need not be all that there are.
    pub fn contradictions(&self) -> &[Contradiction] {
        match &self.obstacle {
            Some(Obstacle::Contradictions(found)) => found,
            _ => &[],
        }
    }

    /// An error if a hard rule is broken. `id` names a document of the corpus, given its place.
    pub fn keeping_hard_rules<'i>(
        self,
        program: &Program,
        knowledge: &Knowledge,
        id: impl Fn(usize) -> &'i str,
    ) -> Result<Self> {
        if let Some(contradiction) = self.contradictions().first() {
            return Err(contradiction.diagnostic(program, id).into());
        }
        if knowledge.hard_rules.is_empty() {
            return Ok(self);
        }
        let violations = State::of(knowledge, &self.topics).violations();
        let Some((rule, broken)) =
            program.rules.iter().zip(violations).find(|(rule, broken)| rule.is_hard() && *broken > 0.0)
        else {
            return Ok(self);
        };
        let message = format!(
            "the search for topics that keep the hard rule `{}` reached its limit: {broken} of its instances stay broken",
            rule.name
        );
        Err(Diagnostic::error(Code::Limit, &rule.span, message)
            .help("it may be possible to keep; give it a weight")
            .into())
    }

    /// Q: the log posterior at the floored maximum of φ and θ, less the weight of the broken weighted instances.
    /// `phi` stands in for the corpus's own, to score held-out documents.
    pub fn objective(&self, knowledge: &Knowledge, priors: &Priors, phi: Option<&[f64]>) -> f64 {
        let counts = Counts::of(knowledge.corpus, priors, &self.topics);
        let own = if phi.is_none() { priors.phi(&counts.words, true) } else { Vec::new() };
        priors.objective(&counts, phi.unwrap_or(&own), &priors.theta(&counts.documents, true))
            - State::of(knowledge, &self.topics).soft_penalty()
    }
}
