//! Rewrites a rule's three-valued logic as two-valued logic, so that no plan need know of unknowns.
//!
//! A test of a neighbour that does not exist, or of metadata that a document lacks, is unknown. It
//! belongs to the quantifier that binds its last variable. Kleene's connectives are monotone, so a
//! formula is not false exactly if it is true with every unknown test taken in its favour, which is
//! what a `forall` asks. `exists` and `count` take their unknown tests against the formula.

use crate::data::text::LABEL_OF;
use crate::lang::program::{Comparison, Counted, Formula, Number, Quantified, Reads, Rule, Slot, Term};

/// `<->` and `count(...) == k` are written out twice around an unknown, so nesting them doubles a rule each time.
const MOST_NODES: usize = 4_000_000;

/// Every token has a word, a sentence and a document.
fn may_be_missing(term: &Term) -> bool {
    !matches!(term, Term::Fact(fact) if fact.column < LABEL_OF)
}

/// The same rule, with a guard on each test that may be unknown. `None` if it grows too large.
pub fn two_valued(rule: &Rule) -> Option<Rule> {
    let mut rewriter = Rewriter::default();
    let formula = rewriter.quantified(&rule.formula, true, true)?;
    Some(Rule { formula, ..rule.clone() })
}

/// The test within a formula that is also true wherever that test is unknown.
pub fn true_if_unknown(formula: &Formula) -> Option<&Formula> {
    let Formula::Or(items) = formula else { return None };
    let [Formula::Not(guard), test] = &items[..] else { return None };
    let is_guard = matches!(&**guard, Formula::Equal(left, right) if left == right);
    is_guard.then(|| true_if_unknown(test).unwrap_or(test))
}

/// A quantifier around the formula at hand.
struct Scope {
    slots: Vec<Slot>,
    /// What its unknown tests count as, in a positive position of the whole rule.
    unknown_is: bool,
}

/// In each method, `is_positive` says whether the formula lies under an even number of negations.
#[derive(Default)]
struct Rewriter {
    /// Outermost first.
    scopes: Vec<Scope>,
    quantifier_count: usize,
    node_count: usize,
}

impl Rewriter {
    fn quantified(&mut self, quantified: &Quantified, is_forall: bool, is_positive: bool) -> Option<Quantified> {
        self.scopes.push(Scope { slots: quantified.slots.clone(), unknown_is: is_forall == is_positive });
        // The restrictions of a `forall` are conditions, and so are negated.
        let restrictions = self.each(&quantified.restrictions, is_positive != is_forall)?;
        let body = self.formula(&quantified.body, is_positive)?;
        self.scopes.pop();
        // A copy needs an index of its own. The outermost is numbered last, as in a checked rule.
        let index = self.quantifier_count;
        self.quantifier_count += 1;
        Some(Quantified { index, span: quantified.span.clone(), slots: quantified.slots.clone(), restrictions, body })
    }

    fn each(&mut self, formulas: &[Formula], is_positive: bool) -> Option<Vec<Formula>> {
        formulas.iter().map(|formula| self.formula(formula, is_positive)).collect()
    }

    fn formula(&mut self, formula: &Formula, is_positive: bool) -> Option<Formula> {
        self.node_count += 1;
        if self.node_count > MOST_NODES {
            return None;
        }
        Some(match formula {
            Formula::Not(inner) => self.formula(inner, !is_positive)?.negated(),
            Formula::And(items) => Formula::And(self.each(items, is_positive)?),
            Formula::Or(items) => Formula::Or(self.each(items, is_positive)?),
            Formula::Implies(sides) => self.implies(&sides[0], &sides[1], is_positive)?,
            Formula::Iff(sides) if self.may_be_unknown(formula) => Formula::And(vec![
                self.implies(&sides[0], &sides[1], is_positive)?,
                self.implies(&sides[1], &sides[0], is_positive)?,
            ]),
            Formula::Iff(sides) => {
                Formula::Iff(Box::new([self.formula(&sides[0], is_positive)?, self.formula(&sides[1], is_positive)?]))
            }
            Formula::Forall(inner) => Formula::Forall(Box::new(self.quantified(inner, true, is_positive)?)),
            Formula::Exists(inner) => Formula::Exists(Box::new(self.quantified(inner, false, is_positive)?)),
            Formula::Count(counted, comparison, bound) => {
                let is_fraction = matches!(bound, Number::Constant(bound) if bound.fract() != 0.0);
                let needs_both_bounds = !is_fraction && self.may_be_unknown(formula);
                let mut count = |comparison| self.count(counted, comparison, bound, is_positive);
                let test = match comparison {
                    Comparison::Equal if needs_both_bounds => {
                        Formula::And(vec![count(Comparison::AtLeast)?, count(Comparison::AtMost)?])
                    }
                    Comparison::NotEqual if needs_both_bounds => {
                        Formula::Or(vec![count(Comparison::Greater)?, count(Comparison::Less)?])
                    }
                    _ => count(*comparison)?,
                };
                let bound_alone = Formula::Count(Counted::Listed(Vec::new()), *comparison, bound.clone());
                self.guarded(test, bound_alone.reads(), is_positive)
            }
            _ => self.guarded(formula.clone(), formula.reads(), is_positive),
        })
    }

    fn implies(&mut self, condition: &Formula, conclusion: &Formula, is_positive: bool) -> Option<Formula> {
        let sides = [self.formula(condition, !is_positive)?, self.formula(conclusion, is_positive)?];
        Some(Formula::Implies(Box::new(sides)))
    }

    fn count(
        &mut self,
        counted: &Counted,
        comparison: Comparison,
        bound: &Number,
        is_positive: bool,
    ) -> Option<Formula> {
        let is_upper_bound = matches!(comparison, Comparison::Less | Comparison::AtMost);
        let are_items_positive = is_positive != is_upper_bound;
        let counted = match counted {
            Counted::Bindings(inner) => {
                Counted::Bindings(Box::new(self.quantified(inner, false, are_items_positive)?))
            }
            Counted::Listed(items) => Counted::Listed(self.each(items, are_items_positive)?),
        };
        Some(Formula::Count(counted, comparison, bound.clone()))
    }

    /// Where several of the terms that `test` reads are missing, the innermost quantifier decides.
    fn guarded(&self, test: Formula, reads: Reads, is_positive: bool) -> Formula {
        let mut terms: Vec<_> = reads.partial.into_iter().filter(may_be_missing).collect();
        terms.sort_by_key(|term| self.owner(term));
        terms.dedup();
        terms.into_iter().fold(test, |test, term| {
            let owner = self.owner(&term).expect("a test's variables are bound around it");
            // A term equals itself only if it exists.
            let exists = Formula::Equal(term.clone(), term);
            match self.scopes[owner].unknown_is == is_positive {
                true => Formula::Or(vec![exists.negated(), test]),
                false => Formula::And(vec![exists, test]),
            }
        })
    }

    /// Unknowns that belong to a quantifier within the formula do not count, since they end there.
    fn may_be_unknown(&self, formula: &Formula) -> bool {
        formula.reads().partial.iter().any(|term| may_be_missing(term) && self.owner(term).is_some())
    }

    /// The scope that binds the term's last variable, if all of them are bound.
    fn owner(&self, term: &Term) -> Option<usize> {
        term.slots().iter().try_fold(0, |last, slot| {
            let scope = self.scopes.iter().position(|scope| scope.slots.contains(slot))?;
            Some(scope.max(last))
        })
    }
}
