//! Chooses how each rule is summed, and answers what a token's topics would cost.

mod census;
mod grounded;
mod lifted;
mod pairs;
mod state;

use std::collections::BTreeMap;

use census::Census;
pub use grounded::Grounded;
use indexmap::IndexSet;
use lifted::LiftedRule;
use pairs::Pairs;
use rayon::prelude::*;
use serde::Serialize;
pub use state::{Memo, State};

use super::corpus::{Corpus, Level};
use super::interpret::Interpreter;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::lang::program::{Program, Rule, RuleId};

/// A hard instance outweighs any likelihood and any number of weighted instances that a corpus can hold.
const HARD_WEIGHT: f64 = 1e12;

#[derive(Clone, Copy)]
pub struct Planning {
    /// False grounds every rule, as Mir and M+L need.
    pub may_lift: bool,
    /// A rule with more is sampled.
    pub most_instances: usize,
}

/// How one rule is summed, for people.
#[derive(Clone, Debug, Serialize)]
pub struct RulePlan {
    pub rule: String,
    /// Those that evidence leaves open; an estimate if they are sampled.
    pub instances: f64,
    pub plan: String,
}

enum Plan<'a> {
    Pairs(LiftedRule, Pairs),
    Census(LiftedRule, Census),
    Grounded(Grounded<'a>),
}

/// What a sampler must know about a token. Tokens that the rules treat alike share one.
pub struct Kind {
    /// What each topic costs whatever the other tokens do.
    pub costs: Vec<f64>,
    /// The rules through which other tokens matter.
    couplings: Vec<usize>,
    /// Whether those tokens may lie in other documents.
    pub is_global: bool,
}

impl Kind {
    pub fn is_coupled(&self) -> bool {
        !self.couplings.is_empty()
    }
}

pub struct Knowledge<'a> {
    pub corpus: &'a Corpus,
    pub topic_count: usize,
    rules: &'a [Rule],
    plans: Vec<Plan<'a>>,
    /// Whatever its plan, a hard rule may have to be mended instance by instance.
    pub(super) hard_rules: BTreeMap<RuleId, Interpreter<'a>>,
    /// Kind 0 is that of the tokens that no rule touches.
    pub kinds: Vec<Kind>,
    pub token_kinds: Vec<u32>,
}

impl<'a> Knowledge<'a> {
    pub fn none(corpus: &'a Corpus, topic_count: usize) -> Self {
        let free = Kind { costs: vec![0.0; topic_count], couplings: Vec::new(), is_global: false };
        Self {
            corpus,
            topic_count,
            rules: &[],
            plans: Vec::new(),
            hard_rules: BTreeMap::new(),
            kinds: vec![free],
            token_kinds: vec![0; corpus.len()],
        }
    }

    /// Only what each token costs by itself.
    pub fn uncoupled(&self) -> Self {
        let kinds = self
            .kinds
            .iter()
            .map(|kind| Kind { costs: kind.costs.clone(), couplings: Vec::new(), is_global: false })
            .collect();
        Self { kinds, token_kinds: self.token_kinds.clone(), ..Self::none(self.corpus, self.topic_count) }
    }

    pub fn new(program: &'a Program, corpus: &'a Corpus, planning: Planning) -> Result<Self> {
        let this = Self::of_held_out(program, corpus, planning)?;
        match this.refuted().first() {
            Some(&rule) => {
                let problem = "is hard, but cannot hold in this corpus";
                Err(refusal(&program.rules[rule], Code::Contradiction, problem)
                    .help("change it, or give it a weight")
                    .into())
            }
            None => Ok(this),
        }
    }

    /// Allows a hard rule that cannot hold: one that asks for some token of a corpus may find none in a slice of it.
    pub fn of_held_out(program: &'a Program, corpus: &'a Corpus, planning: Planning) -> Result<Self> {
        let planned = |rule: &Rule| {
            let interpreter = Interpreter::new(program, corpus, rule).ok_or_else(|| {
                refusal(rule, Code::Limit, "nests `<->` or `count` too deeply around tests that may be unknown")
            })?;
            let if_hard = rule.is_hard().then(|| interpreter.clone());
            Result::Ok((plan(interpreter, rule, planning)?, if_hard))
        };
        let planned: Vec<_> = program.rules.par_iter().map(planned).collect();
        let mut this = Self { rules: &program.rules, ..Self::none(corpus, program.predicts[0].values.len()) };
        for (id, outcome) in program.rule_ids().zip(planned) {
            let (plan, if_hard) = outcome?;
            this.plans.push(plan);
            this.hard_rules.extend(if_hard.map(|interpreter| (id, interpreter)));
        }
        // Each rule splits the kinds further, by what it makes of each token.
        for index in 0..this.plans.len() {
            let mut split = IndexSet::<_, rustc_hash::FxBuildHasher>::from_iter([(0, None)]);
            let roles = this.plans[index].roles(corpus);
            this.token_kinds
                .iter_mut()
                .zip(roles)
                .for_each(|(kind, role)| *kind = split.insert_full((*kind, role)).0 as u32);
            this.kinds =
                split.iter().map(|&(kind, role)| this.refined(&this.kinds[kind as usize], index, role)).collect();
        }
        Ok(this)
    }

    /// The hard rules that the evidence breaks, whatever the topics.
    pub fn refuted(&self) -> Vec<RuleId> {
        self.hard_rules.keys().copied().filter(|rule| self.plans[rule.index()].is_refuted()).collect()
    }

    fn refined(&self, kind: &Kind, rule: usize, role: Option<u8>) -> Kind {
        let mut kind = Kind { costs: kind.costs.clone(), couplings: kind.couplings.clone(), is_global: kind.is_global };
        let reach = match (&self.plans[rule], role.map(usize::from)) {
            (_, None) => None,
            (Plan::Pairs(lifted, pairs), Some(class)) => {
                kind.costs
                    .iter_mut()
                    .zip(&lifted.blocks)
                    .for_each(|(cost, &block)| *cost += self.weight(rule) * pairs.own[class][block]);
                pairs.terms.iter().filter(|term| !term.entries[class].is_empty()).map(|term| term.level).max()
            }
            (Plan::Census(_, census), _) => Some(census.level),
            (Plan::Grounded(_), Some(crosses)) => Some(if crosses == 1 { Level::Corpus } else { Level::Document }),
        };
        kind.couplings.extend(reach.map(|_| rule));
        kind.is_global |= reach == Some(Level::Corpus);
        kind
    }

    pub fn weight(&self, rule: usize) -> f64 {
        self.rules[rule].weight.min(HARD_WEIGHT)
    }

    pub fn kind(&self, token: usize) -> &Kind {
        &self.kinds[self.token_kinds[token] as usize]
    }

    /// Each rule that is grounded, by its index.
    pub fn grounded(&self) -> impl Iterator<Item = (usize, &Grounded<'a>)> {
        self.plans
            .iter()
            .enumerate()
            .filter_map(|(rule, plan)| if let Plan::Grounded(grounded) = plan { Some((rule, grounded)) } else { None })
    }

    /// Tokens that a rule pulls into one topic so hard that they can only change it together.
    pub fn blocks(&self) -> Vec<Vec<u32>> {
        let mut blocks = Vec::new();
        for plan in &self.plans {
            let Plan::Pairs(lifted, pairs) = plan else { continue };
            for term in &pairs.terms {
                let attracts = |class: u8| {
                    term.entries[class as usize]
                        .iter()
                        .any(|&(block, cell, extra)| extra < 0.0 && cell % lifted.representatives.len() == block)
                };
                let is_attracted: Vec<_> = (0..lifted.answers.len() as u8).map(attracts).collect();
                let members = |group| {
                    self.corpus
                        .tokens(term.level, group)
                        .filter(|&token| is_attracted[lifted.classes[token] as usize])
                        .map(|token| token as u32)
                        .collect()
                };
                blocks.extend(
                    (0..self.corpus.group_count(term.level)).map(members).filter(|block: &Vec<_>| block.len() > 1),
                );
            }
        }
        blocks
    }

    pub fn describe(&self) -> Vec<RulePlan> {
        let name = |level: Level| format!("{level:?}").to_lowercase();
        let describe = |(rule, plan): (&Rule, &Plan)| {
            let (instances, plan) = match plan {
                Plan::Pairs(_, pairs) if pairs.terms.is_empty() => {
                    (pairs.instances, "lifted: a cost for each token".to_owned())
                }
                Plan::Pairs(_, pairs) => (
                    pairs.instances,
                    format!(
                        "lifted: products of {} counts",
                        pairs.terms.iter().map(|term| name(term.level)).collect::<Vec<_>>().join(" and ")
                    ),
                ),
                Plan::Census(_, census) => {
                    (census.instances, format!("lifted: a function of {} counts", name(census.level)))
                }
                Plan::Grounded(grounded) if grounded.is_sampled => (
                    grounded.multiplicities.iter().map(|&each| f64::from(each)).sum::<f64>().round(),
                    format!("sampled: {} instances", grounded.len()),
                ),
                Plan::Grounded(grounded) => (grounded.len() as f64, "grounded".to_owned()),
            };
            RulePlan { rule: rule.name.clone(), instances, plan }
        };
        self.rules.iter().zip(&self.plans).map(describe).collect()
    }
}

impl Plan<'_> {
    /// Whether evidence alone makes some instance false.
    fn is_refuted(&self) -> bool {
        match self {
            Plan::Pairs(_, pairs) => pairs.is_refuted,
            Plan::Census(_, census) => census.is_refuted,
            Plan::Grounded(grounded) => grounded.is_refuted,
        }
    }

    /// What the rule makes of each token, or `None` where it has no bearing on it.
    fn roles(&self, corpus: &Corpus) -> Vec<Option<u8>> {
        match self {
            Plan::Pairs(lifted, pairs) => {
                let matters = |class: usize| {
                    pairs.own[class].iter().any(|&cost| cost != 0.0)
                        || pairs.terms.iter().any(|term| !term.entries[class].is_empty())
                };
                let matters: Vec<_> = (0..pairs.own.len()).map(matters).collect();
                lifted.classes.iter().map(|&class| matters[class as usize].then_some(class)).collect()
            }
            Plan::Census(..) => vec![Some(0); corpus.len()],
            Plan::Grounded(grounded) => {
                let document = |token: Option<&u32>| token.map(|&token| corpus.group(Level::Document, token as usize));
                let crosses = |instance: usize| {
                    document(grounded.tokens(instance).first()) != document(grounded.tokens(instance).last())
                };
                (0..corpus.len())
                    .map(|token| grounded.readers(token).map(|instance| u8::from(crosses(instance))).max())
                    .collect()
            }
        }
    }
}

fn plan<'a>(interpreter: Interpreter<'a>, rule: &Rule, planning: Planning) -> Result<Plan<'a>> {
    let lifted = planning.may_lift.then(|| LiftedRule::recognise(&interpreter)).flatten().and_then(|lifted| {
        match (lifted.has_count, lifted.arity) {
            (true, _) => Census::new(&lifted).map(|census| Plan::Census(lifted, census)),
            (false, 1..) => Pairs::new(&lifted, interpreter.corpus).map(|pairs| Plan::Pairs(lifted, pairs)),
            (false, 0) => None,
        }
    });
    if let Some(lifted) = lifted {
        return Ok(lifted);
    }
    let grounded = Grounded::new(interpreter, planning.most_instances).map_err(|reads| {
        refusal(rule, Code::Limit, &format!("cannot be lifted, and grounding it would read about {reads:.0e} tokens"))
            .help("tie its variables to one sentence or document, or restrict them by their words")
    })?;
    if grounded.is_sampled && rule.is_hard() {
        let error = refusal(rule, Code::Limit, "is hard, but has too many instances to list");
        return Err(error.help("give it a weight so that it can be sampled, or raise `model.instances`").into());
    }
    Ok(Plan::Grounded(grounded))
}

fn refusal(rule: &Rule, code: Code, problem: &str) -> Diagnostic {
    Diagnostic::error(code, &rule.span, format!("the rule `{}` {problem}", rule.name))
}
