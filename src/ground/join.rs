//! Plans the order in which a quantifier's variables are bound.
//!
//! A variable that shares a term with a bound one ranges only over that one's partners, and
//! evidence is tested as soon as its variables are bound, so most bindings are never visited.

use crate::data::ColumnId;
use crate::lang::program::{Fact, Formula, Predicted, Program, Quantified, Rule, Slot, Term, Terms};

#[derive(Default)]
pub struct Join<'p> {
    /// What can be tested before any variable is bound.
    pub first: Tests<'p>,
    pub steps: Vec<Step<'p>>,
}

pub struct Step<'p> {
    pub slot: Slot,
    pub source: Source,
    pub tests: Tests<'p>,
}

/// The values that a variable is tried with.
#[derive(Clone, Copy)]
pub enum Source {
    All,
    /// The partners of a bound variable, which is at this end of their pairs.
    Partners(Slot, usize),
    /// What a column relates to a bound variable, where any other value would be skipped.
    Related(ColumnId, Slot),
}

#[derive(Default)]
pub struct Tests<'p> {
    /// A binding under which one of these terms is unknown cannot affect the quantifier.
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
    let mut terms: Vec<(&Predicted, Vec<Slot>)> = Vec::new();
    for term in quantified.body.predicted() {
        let slots: Vec<_> = term.arguments.iter().flat_map(Term::slots).collect();
        // A term is the concern of the quantifier that binds the last of its variables.
        let is_ours = slots.iter().any(|slot| own.contains(slot))
            && slots.iter().all(|slot| own.contains(slot) || outer.contains(slot));
        if is_ours
            && program.predicts[term.predict].terms != Terms::All
            && terms.iter().all(|(known, _)| *known != term)
            && !can_be(&quantified.body, !is_forall, term)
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

    let relations = skips.iter().filter_map(|&(skip, ..)| match skip {
        (Formula::Fact(Fact { column, arguments }), false)
            if let [Term::Variable(a), Term::Variable(b)] = arguments[..] =>
        {
            Some((*column, a, b))
        }
        _ => None,
    });
    let relations: Vec<_> = relations.collect();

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
    while !unbound.is_empty() {
        let link = terms.iter().enumerate().find_map(|(at, (term, _))| match term.arguments[..] {
            [Term::Variable(a), Term::Variable(b)] if bound.contains(&a) => Some((at, b, (a, 0))),
            [Term::Variable(a), Term::Variable(b)] if bound.contains(&b) => Some((at, a, (b, 1))),
            _ => None,
        });
        let related = relations.iter().find(|(_, first, second)| bound.contains(first) && unbound.contains(second));
        let (slot, source) = match (link, related) {
            (Some((at, slot, (partner, end))), _) => {
                terms.remove(at);
                (slot, Source::Partners(partner, end))
            }
            (None, Some(&(column, first, second))) => (second, Source::Related(column, first)),
            (None, None) => (
                relations
                    .iter()
                    .map(|&(_, first, _)| first)
                    .find(|first| unbound.contains(first))
                    .unwrap_or(unbound[0]),
                Source::All,
            ),
        };
        unbound.retain(|&other| other != slot);
        bound.push(slot);
        join.steps.push(Step { slot, source, tests: ready(&bound, unbound.is_empty(), &mut terms) });
    }
    join
}

/// Whether `formula` might have the value `outcome` while `term` is unknown. It errs toward yes.
fn can_be(formula: &Formula, outcome: bool, term: &Predicted) -> bool {
    let can_be = |formula, outcome| can_be(formula, outcome, term);
    match (formula, outcome) {
        (Formula::Constant(value), _) => *value == outcome,
        (Formula::Not(inner), _) => can_be(inner, !outcome),
        (Formula::Or(items), true) | (Formula::And(items), false) => items.iter().any(|item| can_be(item, outcome)),
        (Formula::Or(items) | Formula::And(items), _) => items.iter().all(|item| can_be(item, outcome)),
        (Formula::Implies(sides), true) => can_be(&sides[0], false) || can_be(&sides[1], true),
        (Formula::Implies(sides), false) => can_be(&sides[0], true) && can_be(&sides[1], false),
        (Formula::Iff(sides), _) => !sides.iter().any(|side| is_unknown_with(side, term)),
        _ => !is_unknown_with(formula, term),
    }
}

/// Whether `formula` is sure to be unknown while `term` is.
fn is_unknown_with(formula: &Formula, term: &Predicted) -> bool {
    match formula {
        Formula::Takes(own, _) | Formula::TakesTerm(own, _) => own == term,
        Formula::Same(left, right) => left == term || right == term,
        Formula::Not(inner) => is_unknown_with(inner, term),
        Formula::Iff(sides) => sides.iter().any(|side| is_unknown_with(side, term)),
        Formula::And(items) | Formula::Or(items) => {
            !items.is_empty() && items.iter().all(|item| is_unknown_with(item, term))
        }
        _ => false,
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
