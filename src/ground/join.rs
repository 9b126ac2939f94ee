//! Plans the order in which a quantifier's variables are bound.
//!
//! Most bindings cannot affect their quantifier, and are never visited. A variable ranges only over the values of a few
//! [`Source`]s, if the body is harmless for all others. And evidence is tested as soon as its variables are bound.

use super::evidence::Evidence;
use super::layout::Layout;
use super::source::{Candidates, Index, Lookup, Source, Verdict, outcome_if_absent};
use crate::lang::program::{Fact, Formula, Predicted, Program, Quantified, Rule, Slot, Term, Terms};

/// Planning weighs each source against the whole formula, so it looks no further than this many.
const MAX_SOURCES: usize = 32;

#[derive(Default)]
pub struct Join<'p> {
    /// What can be tested before any variable is bound.
    pub first: Tests<'p>,
    pub steps: Vec<Step<'p>>,
}

pub struct Step<'p> {
    pub slot: Slot,
    /// Together they have every value that matters. If there are none, all values are tried.
    sources: Vec<Source<'p>>,
    /// The variables of the quantifier.
    own: &'p [Slot],
    pub tests: Tests<'p>,
}

impl Step<'_> {
    /// Finds the values to try, among the `size` that there are. False if that is all of them.
    #[inline]
    pub fn narrow(&self, evidence: Evidence, layout: &Layout, size: usize, found: &mut Candidates) -> bool {
        if self.sources.is_empty() || !self.sources.iter().all(|source| source.add(evidence, layout, self.own, found)) {
            return false;
        }
        if self.sources.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
        // Only a step from the key can leave the sort, so such a value comes last.
        while found.last().is_some_and(|&value| value as usize >= size) {
            found.pop();
        }
        true
    }
}

#[derive(Default)]
pub struct Tests<'p> {
    /// A binding under which one of these terms does not exist cannot affect the quantifier.
    pub terms: Vec<&'p Predicted>,
    /// A binding is skipped when evidence gives the formula this value.
    pub skips: Vec<(&'p Formula, bool)>,
}

/// The join of each quantifier of the rule, by [`Quantified::index`].
pub fn plan<'p>(program: &Program, rule: &'p Rule) -> Vec<Join<'p>> {
    let mut joins = Vec::new();
    joins.resize_with(rule.formula.index + 1, Join::default);
    for (quantified, is_forall, outer) in rule.quantifiers() {
        joins[quantified.index] = plan_one(program, quantified, is_forall, &outer);
    }
    joins
}

fn plan_one<'p>(program: &Program, quantified: &'p Quantified, is_forall: bool, outer: &[Slot]) -> Join<'p> {
    let own = &quantified.slots;
    // Only an instance with this value affects the quantifier.
    let decisive = !is_forall;
    let mut tests = Vec::new();
    collect_tests(&quantified.body, &mut tests);
    let mut terms: Vec<(&Predicted, Vec<Slot>)> = Vec::new();
    for term in tests.iter().flat_map(|test| terms_of(test)) {
        let slots: Vec<_> = term.arguments.iter().flat_map(Term::slots).collect();
        let without = |test: &Formula| {
            terms_of(test).any(|other| other == term).then(|| outcome_if_absent(program, test, term))?
        };
        // A term is the concern of the quantifier that binds the last of its variables.
        if program.predicts[term.predict].terms != Terms::All
            && slots.iter().any(|slot| own.contains(slot))
            && term.arguments.iter().all(Term::is_plain)
            && terms.iter().all(|(known, _)| *known != term)
            && !possible(&quantified.body, &without)[usize::from(decisive)]
        {
            terms.push((term, slots));
        }
    }
    // A true instance adds nothing to a `forall`, and a false one nothing to `exists` or `count`.
    let mut skips: Vec<_> = quantified.restrictions.iter().map(|restriction| (restriction, false)).collect();
    let restrictions = skips.len();
    deciders(&quantified.body, is_forall, &mut skips);
    let mut skips: Vec<_> =
        skips.into_iter().enumerate().map(|(at, skip)| (skip, skip.0.reads().slots, at < restrictions)).collect();

    // A table's hierarchy can be followed only from child to parent, so its first arguments make the best start.
    let first_arguments = skips.iter().filter_map(|&(skip, ..)| match skip {
        (Formula::Fact(Fact { arguments, .. }), false)
            if let [Term::Variable(first), Term::Variable(_)] = arguments[..] =>
        {
            Some(first)
        }
        _ => None,
    });
    let starts: Vec<_> = first_arguments.chain(own.iter().copied()).collect();

    let mut bound = outer.to_vec();
    let mut unbound = own.clone();
    let mut ready = |bound: &[Slot], is_last: bool, terms: &mut Vec<(&'p Predicted, Vec<Slot>)>| {
        let is_ready = |slots: &[Slot]| slots.iter().all(|slot| bound.contains(slot));
        // At the last step the body is about to be evaluated, and would repeat any test taken from it.
        let skips = skips
            .extract_if(.., |(_, slots, _)| is_ready(slots))
            .filter(|&(_, _, is_restriction)| is_restriction || !is_last);
        Tests {
            skips: skips.map(|(skip, ..)| skip).collect(),
            terms: terms.extract_if(.., |(_, slots)| is_ready(slots)).map(|(term, _)| term).collect(),
        }
    };
    let mut join = Join { first: ready(&bound, unbound.is_empty(), &mut terms), steps: Vec::new() };
    while let Some(&start) = starts.iter().find(|slot| unbound.contains(slot)) {
        let narrowed = unbound.iter().filter_map(|&slot| {
            Some((slot, sources(&Lookup { program, slot, bound: &bound }, &quantified.body, &tests, decisive)?))
        });
        let best = narrowed.min_by_key(|(_, sources)| (sources.len(), sources[0].index));
        let (slot, sources) = best.unwrap_or((start, Vec::new()));
        if let [Source { key, index: Index::Terms(predict, [from, to]) }] = sources[..] {
            let is_source = |term: &Predicted| {
                term.predict == predict
                    && term.arguments.len() == 2
                    && term.arguments[from] == *key
                    && term.arguments[to] == Term::Variable(slot)
            };
            terms.retain(|(term, _)| !is_source(term));
        }
        unbound.retain(|&other| other != slot);
        bound.push(slot);
        join.steps.push(Step { slot, sources, own, tests: ready(&bound, unbound.is_empty(), &mut terms) });
    }
    join
}

/// Few sources, outside of which `body` cannot have the `decisive` value.
fn sources<'p>(lookup: &Lookup, body: &'p Formula, tests: &[&'p Formula], decisive: bool) -> Option<Vec<Source<'p>>> {
    let mut sources = Vec::new();
    for (source, _) in tests.iter().filter_map(|test| lookup.source(test)) {
        if sources.len() < MAX_SOURCES && !sources.contains(&source) {
            sources.push(source);
        }
    }
    let suffice = |sources: &[Source]| {
        let outside = |test: &Formula| {
            lookup.source(test).filter(|(source, _)| sources.contains(source)).map(|(_, outcome)| outcome)
        };
        !sources.is_empty() && !possible(body, &outside)[usize::from(decisive)]
    };
    if !suffice(&sources) {
        return None;
    }
    sources.sort_by_key(|source| source.index);
    for at in (0..sources.len()).rev() {
        let spare = sources.remove(at);
        if !suffice(&sources) {
            sources.insert(at, spare);
        }
    }
    Some(sources)
}

/// The formulas that `formula` joins by connectives alone.
fn collect_tests<'p>(formula: &'p Formula, found: &mut Vec<&'p Formula>) {
    match formula {
        Formula::Not(_) | Formula::And(_) | Formula::Or(_) | Formula::Implies(_) | Formula::Iff(_) => {
            formula.operands().iter().for_each(|operand| collect_tests(operand, found))
        }
        _ => found.push(formula),
    }
}

fn terms_of(test: &Formula) -> impl Iterator<Item = &Predicted> {
    let terms = match test {
        Formula::Takes(term, _) | Formula::TakesTerm(term, _) => [Some(term), None],
        Formula::Same(left, right) => [Some(left), Some(right)],
        _ => [None, None],
    };
    terms.into_iter().flatten()
}

/// Whether `formula` might be false, and whether it might be true, given the tests that are `settled`. It errs toward yes.
fn possible(formula: &Formula, settled: &dyn Fn(&Formula) -> Option<Verdict>) -> [bool; 2] {
    let of = |formula| possible(formula, settled);
    let negation = |[can_fail, can_hold]: [bool; 2]| [can_hold, can_fail];
    let both = |left: [bool; 2], right: [bool; 2]| [left[0] || right[0], left[1] && right[1]];
    let either = |left, right| negation(both(negation(left), negation(right)));
    match formula {
        Formula::Constant(value) => [!value, *value],
        Formula::Not(inner) => negation(of(inner)),
        Formula::And(items) => items.iter().map(of).fold([false, true], both),
        Formula::Or(items) => items.iter().map(of).fold([true, false], either),
        Formula::Implies(sides) => either(negation(of(&sides[0])), of(&sides[1])),
        Formula::Iff(sides) => {
            let [left, right] = sides.each_ref().map(of);
            [left[0] && right[1] || left[1] && right[0], left[0] && right[0] || left[1] && right[1]]
        }
        test => settled(test).map_or([true; 2], |outcome| [outcome == Some(false), outcome == Some(true)]),
    }
}

/// Collects evidence that, with the value beside it, is enough to give `formula` the value `outcome`.
pub fn deciders<'p>(formula: &'p Formula, outcome: bool, found: &mut Vec<(&'p Formula, bool)>) {
    match (formula, outcome) {
        (Formula::Not(inner), _) => deciders(inner, !outcome, found),
        (Formula::Or(items), true) | (Formula::And(items), false) => {
            items.iter().for_each(|item| deciders(item, outcome, found))
        }
        (Formula::Implies(sides), true) => {
            deciders(&sides[0], false, found);
            deciders(&sides[1], true, found);
        }
        _ => {
            let mut has_quantifier = false;
            formula.walk(&mut |inner| has_quantifier |= inner.quantifier().is_some());
            if !has_quantifier && formula.predicted().is_empty() {
                found.push((formula, outcome));
            }
        }
    }
}
