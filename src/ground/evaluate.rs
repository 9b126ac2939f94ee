//! Evaluates a rule on an example, leaving only what the model decides.
//!
//! The logic has three values, but a [`Prop`] needs only two. A formula is "not false" exactly when it holds with each
//! unknown test counted in its favour: as true, or as false under a negation. It is "true" when it holds with each
//! counted against it. A `forall` asks the first of the unknowns that belong to it, and `exists` and `count` the second.

use smallvec::SmallVec;

use super::evidence::{Evidence, Owner};
use super::join::{Join, Step, Tests};
use super::layout::Layout;
use super::prop::Prop;
use crate::base::values::ValueSet;
use crate::data::Example;
use crate::lang::program::{
    Absent, Comparison, Counted, Fact, Formula, Number, Predicted, Program, Quantified, Term, Variable,
};

/// Limits on one rule in one example.
pub const MAX_BINDINGS: usize = 20_000_000;
pub const MAX_ATOMS: usize = 2_000_000;

pub struct Evaluator<'a> {
    program: &'a Program,
    example: &'a dyn Example,
    layout: &'a Layout,
    variables: &'a [Variable],
    joins: &'a [Join<'a>],
    /// The value of each slot.
    pub binding: SmallVec<[u32; 8]>,
    bindings_visited: usize,
    /// Atoms made so far. Whoever discards a formula winds this back.
    pub atoms: usize,
    /// Whether a number may be missing. If not, plain arithmetic will do.
    has_gaps: bool,
    unknowns_met: usize,
    /// For each slot, whether the unknowns of its quantifier count the opposite way to an empty cell.
    is_inverted: SmallVec<[bool; 8]>,
    is_innermost_inverted: bool,
    /// Set while a join tests evidence. No unknown may then rule a binding out, whoever owns it.
    is_screening: bool,
}

/// What a predicted term is under a binding.
#[derive(Clone, Copy)]
enum Found {
    Row(usize),
    /// It does not exist, but its value is known.
    Fixed(Absent),
    Unknown(Owner),
}

/// What a formula gives as unknowns count here and, if that differs, as they would under one more negation.
#[derive(PartialEq)]
struct BothWays<T> {
    here: T,
    flipped: Option<T>,
}

impl<T> BothWays<T> {
    fn map(self, change: impl Fn(T) -> T) -> Self {
        Self { here: change(self.here), flipped: self.flipped.map(change) }
    }

    fn get(&self, is_flipped: bool) -> &T {
        self.flipped.as_ref().filter(|_| is_flipped).unwrap_or(&self.here)
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(
        program: &'a Program,
        example: &'a dyn Example,
        layout: &'a Layout,
        variables: &'a [Variable],
        joins: &'a [Join<'a>],
        has_gaps: bool,
    ) -> Self {
        Self {
            program,
            example,
            layout,
            variables,
            joins,
            binding: SmallVec::from_elem(0, variables.len()),
            bindings_visited: 0,
            atoms: 0,
            has_gaps,
            unknowns_met: 0,
            is_inverted: SmallVec::from_elem(false, variables.len()),
            is_innermost_inverted: false,
            is_screening: false,
        }
    }

    /// Once this is true, loops stop early and results are meaningless.
    pub fn is_exhausted(&self) -> bool {
        self.bindings_visited > MAX_BINDINGS || self.atoms > MAX_ATOMS
    }

    /// Calls `visit` under each binding that may matter, until it returns false.
    pub fn for_each_binding(&mut self, quantified: &Quantified, visit: &mut dyn FnMut(&mut Self) -> bool) {
        let join = &self.joins[quantified.index];
        if self.passes(&join.first) {
            self.bind(&join.steps, visit);
        }
    }

    fn bind(&mut self, steps: &[Step], visit: &mut dyn FnMut(&mut Self) -> bool) -> bool {
        let Some((step, rest)) = steps.split_first() else { return visit(self) };
        let size = self.program.range(self.variables[step.slot.index()].sort, self.example);
        let mut candidates = SmallVec::new();
        let is_narrowed = step.narrow(self.evidence(), self.layout, size, &mut candidates);
        let try_value = |value| {
            self.binding[step.slot.index()] = value;
            self.bindings_visited += 1;
            !self.is_exhausted() && (!self.passes(&step.tests) || self.bind(rest, visit))
        };
        if is_narrowed { candidates.iter().copied().all(try_value) } else { (0..size as u32).all(try_value) }
    }

    fn passes(&mut self, tests: &Tests) -> bool {
        let atoms = self.atoms;
        self.is_screening = true;
        let passes = tests.skips.iter().all(|&(formula, value)| self.truth(formula, !value).value() != Some(value));
        self.is_screening = false;
        self.atoms = atoms;
        passes && tests.terms.iter().all(|term| matches!(self.find(term), Found::Row(_)))
    }

    #[inline]
    fn evidence(&self) -> Evidence<'_> {
        Evidence { program: self.program, example: self.example, variables: self.variables, binding: &self.binding }
    }

    /// The worlds in which `formula` is not false, under a binding of the rule's leading variables.
    pub fn formula(&mut self, formula: &Formula) -> Prop {
        self.truth(formula, true)
    }

    /// `unknown` is what a test of an empty cell counts as here. Each negation flips it.
    fn truth(&mut self, formula: &Formula, unknown: bool) -> Prop {
        match formula {
            Formula::Constant(value) => Prop::constant(*value),
            Formula::Not(inner) => self.truth(inner, !unknown).negated(),
            Formula::And(items) => self.junction(false, unknown, items.iter().map(|item| (item, true))),
            Formula::Or(items) => self.junction(true, unknown, items.iter().map(|item| (item, true))),
            // The conclusion goes first, because it is more often evidence that settles the instance.
            Formula::Implies(sides) => {
                self.junction(true, unknown, [(&sides[1], true), (&sides[0], false)].into_iter())
            }
            Formula::Iff(sides) => self.equivalence(sides, unknown).here,
            Formula::Forall(inner) => Prop::all(self.instances(inner, Some(false), unknown)),
            Formula::Exists(inner) => Prop::any(self.instances(inner, Some(true), unknown)),
            Formula::Count(counted, comparison, bound) => self.count(counted, *comparison, bound, unknown),
            Formula::Compare(comparison, sides) if self.has_gaps => {
                let [left, right] = sides.each_ref().map(|side| self.evidence().interval(side));
                let gap = |this: Evidence| this.number_gap(&sides[0]).max(this.number_gap(&sides[1]));
                self.verdict(left.compare(*comparison, right), gap, unknown)
            }
            Formula::Compare(comparison, sides) => {
                let evidence = self.evidence();
                Prop::constant(comparison.holds(evidence.number(&sides[0]), evidence.number(&sides[1])))
            }
            Formula::Missing(fact) => {
                let cell = self.evidence().terms(&fact.arguments).map(|cell| self.example.fact(fact.column, &cell));
                self.verdict(cell.map(f64::is_nan), |this| this.gap(&fact.arguments), unknown)
            }
            Formula::Member(term, values) => {
                let verdict = self.evidence().term(term).map(|value| values.contains(value as usize));
                self.verdict(verdict, |this| this.gap([term]), unknown)
            }
            Formula::Equal(left, right) => {
                let sides = self.evidence().term(left).zip(self.evidence().term(right));
                self.verdict(sides.map(|(left, right)| left == right), |this| this.gap([left, right]), unknown)
            }
            Formula::Fact(fact) => self.fact(fact, unknown),
            Formula::Takes(term, values) => match self.find(term) {
                Found::Row(row) => self.takes(term, row, values.clone()),
                Found::Fixed(absent) => Prop::constant(absent.test(|value| values.contains(value)) == Some(true)),
                Found::Unknown(owner) => self.unknown(owner, unknown),
            },
            Formula::TakesTerm(term, value) => self.takes_term(term, value, unknown),
            Formula::Same(left, right) => self.same(left, right, unknown),
        }
    }

    /// The value of a test of evidence. If it has none, `gap` says why.
    #[inline]
    fn verdict(&mut self, verdict: Option<bool>, gap: impl Fn(Evidence) -> Option<Owner>, unknown: bool) -> Prop {
        match verdict {
            Some(verdict) => Prop::constant(verdict),
            None => self.unknown(gap(self.evidence()).flatten(), unknown),
        }
    }

    /// The value of a test that is unknown.
    fn unknown(&mut self, owner: Owner, unknown: bool) -> Prop {
        self.unknowns_met += 1;
        Prop::constant(unknown != self.inverts(owner))
    }

    fn inverts(&self, owner: Owner) -> bool {
        !self.is_screening && owner.is_some_and(|slot| self.is_inverted[slot.index()])
    }

    fn fact(&mut self, fact: &Fact, unknown: bool) -> Prop {
        let evidence = self.evidence();
        match evidence.fact(fact) {
            certain @ (0.0 | 1.0) => Prop::constant(certain == 1.0),
            empty if empty.is_nan() => self.verdict(None, |this| this.fact_gap(fact), unknown),
            _ => {
                let variable =
                    evidence.terms(&fact.arguments).and_then(|it| self.layout.fact_variable(fact.column, &it));
                self.atoms += 1;
                Prop::on(variable.expect("the layout lists every uncertain fact"))
            }
        }
    }

    /// An `or` if one true operand is `decisive`, else an `and`. Each operand comes with its sign.
    fn junction<'f>(
        &mut self,
        decisive: bool,
        unknown: bool,
        operands: impl Iterator<Item = (&'f Formula, bool)>,
    ) -> Prop {
        let mut open = Vec::new();
        for (operand, sign) in operands {
            let prop = self.truth(operand, unknown == sign).with_sign(sign);
            match prop.value() {
                Some(value) if value == decisive => return prop,
                Some(_) => {}
                None => open.push(prop),
            }
        }
        if decisive { Prop::any(open) } else { Prop::all(open) }
    }

    /// The body under each binding, up to the first with the `decisive` value. Constants that
    /// cannot affect the quantifier are left out.
    fn instances(&mut self, quantified: &Quantified, decisive: Option<bool>, unknown: bool) -> Vec<Prop> {
        let is_forall = decisive == Some(false);
        let is_inverted = is_forall != unknown;
        quantified.slots.iter().for_each(|slot| self.is_inverted[slot.index()] = is_inverted);
        let outer = std::mem::replace(&mut self.is_innermost_inverted, is_inverted);
        let neutral = Some(is_forall);
        let mut props = Vec::new();
        self.for_each_binding(quantified, &mut |this| {
            let atoms = this.atoms;
            let prop = this.truth(&quantified.body, unknown);
            let value = prop.value();
            if value.is_some() {
                this.atoms = atoms + usize::from(value != neutral);
            }
            props.extend((value != neutral).then_some(prop));
            value.is_none() || value != decisive
        });
        self.is_innermost_inverted = outer;
        props
    }

    /// Calls `evaluate` a second time only if it meets an unknown.
    fn both_ways<T: PartialEq>(&mut self, unknown: bool, evaluate: impl Fn(&mut Self, bool) -> T) -> BothWays<T> {
        let met_before = self.unknowns_met;
        let here = evaluate(self, unknown);
        if self.unknowns_met == met_before || self.is_exhausted() {
            return BothWays { here, flipped: None };
        }
        self.bindings_visited += 1;
        let flipped = Some(evaluate(self, !unknown)).filter(|flipped| *flipped != here);
        BothWays { here, flipped }
    }

    fn equivalence(&mut self, sides: &[Formula; 2], unknown: bool) -> BothWays<Prop> {
        let [left, right] = sides.each_ref().map(|side| match side {
            Formula::Iff(inner) => self.equivalence(inner, unknown),
            _ => self.both_ways(unknown, |this, unknown| this.truth(side, unknown)),
        });
        if left.flipped.is_none() && right.flipped.is_none() || self.is_exhausted() {
            return BothWays { here: Prop::iff(left.here, right.here), flipped: None };
        }
        let innermost = unknown != self.is_innermost_inverted;
        let always_unknown = BothWays { here: Prop::constant(innermost), flipped: Some(Prop::constant(!innermost)) };
        if left == always_unknown || right == always_unknown {
            return always_unknown;
        }
        // The two results hold two copies of each side.
        let [left, right] = [left, right].map(|side| side.map(Prop::shared));
        self.atoms += 3 * (left.here.inline_nodes() + right.here.inline_nodes());
        // Of the two usual expansions, each keeps an unknown of the innermost quantifier decisive in one direction.
        let expand = |is_flipped: bool| {
            let [left_holds, right_holds] = [&left, &right].map(|side| side.get(is_flipped).clone());
            let [left_fails, right_fails] = [&left, &right].map(|side| side.get(!is_flipped).clone().negated());
            if innermost != is_flipped {
                Prop::all(vec![Prop::any(vec![left_fails, right_holds]), Prop::any(vec![right_fails, left_holds])])
            } else {
                Prop::any(vec![Prop::all(vec![left_holds, right_holds]), Prop::all(vec![left_fails, right_fails])])
            }
        };
        BothWays { here: expand(false), flipped: Some(expand(true)) }
    }

    fn count(&mut self, counted: &Counted, comparison: Comparison, bound: &Number, unknown: bool) -> Prop {
        let mut items = self.both_ways(unknown, |this, unknown| match counted {
            Counted::Bindings(inner) => this.instances(inner, None, unknown),
            Counted::Listed(items) => items.iter().map(|item| this.truth(item, unknown)).collect(),
        });
        if matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            // Both bounds hold a copy of the items.
            items = items.map(|items| items.into_iter().map(Prop::shared).collect());
            self.atoms += items.here.iter().map(Prop::inline_nodes).sum::<usize>();
        }
        let owner = self.has_gaps.then(|| self.evidence().number_gap(bound)).flatten().flatten();
        let unknown = unknown != self.inverts(owner);
        let bound = self.evidence().interval(bound);
        self.unknowns_met += usize::from(!bound.is_point());
        if bound.low.is_nan() || self.is_exhausted() {
            return Prop::constant(comparison == Comparison::NotEqual);
        }
        // Under a negation, unknowns count the other way.
        let limit = |is_negated: bool| if unknown != is_negated { bound.low } else { bound.high };
        let reaches = |wanted: f64, is_negated: bool| {
            Prop::at_least(wanted as usize, items.get(is_negated).clone()).with_sign(!is_negated)
        };
        let at_least = |is_negated| reaches(limit(is_negated).ceil(), is_negated);
        let more_than = |is_negated| reaches(limit(is_negated).floor() + 1.0, is_negated);
        match comparison {
            Comparison::AtLeast => at_least(false),
            Comparison::Less => at_least(true),
            Comparison::Greater => more_than(false),
            Comparison::AtMost => more_than(true),
            Comparison::Equal => Prop::all(vec![at_least(false), more_than(true)]),
            Comparison::NotEqual => Prop::any(vec![at_least(true), more_than(false)]),
        }
    }

    fn takes_term(&mut self, term: &Predicted, value: &Term, unknown: bool) -> Prop {
        let found = self.find(term);
        match self.evidence().term(value) {
            Some(value) if found.gap().is_none() => self.takes_value(term, found, value as usize),
            _ => self.verdict(None, |this| found.gap().max(this.gap([value])), unknown),
        }
    }

    fn same(&mut self, left: &Predicted, right: &Predicted, unknown: bool) -> Prop {
        let [left_found, right_found] = [left, right].map(|term| self.find(term));
        if let Some(owner) = left_found.gap().max(right_found.gap()) {
            return self.unknown(owner, unknown);
        }
        let width = self.layout.block(left.predict).width.min(self.layout.block(right.predict).width);
        let both = |value| {
            Prop::all(vec![self.takes_value(left, left_found, value), self.takes_value(right, right_found, value)])
        };
        Prop::any((0..width).map(both).collect())
    }

    /// The term must not be unknown.
    fn takes_value(&mut self, term: &Predicted, found: Found, value: usize) -> Prop {
        match found {
            Found::Row(row) => self.takes(term, row, ValueSet::of(self.layout.block(term.predict).width, [value])),
            _ => Prop::constant(matches!(found, Found::Fixed(Absent::Value(fixed)) if fixed == value)),
        }
    }

    fn takes(&mut self, term: &Predicted, row: usize, values: ValueSet) -> Prop {
        let block = self.layout.block(term.predict);
        if block.is_one_of {
            self.atoms += 1 + block.width / 256;
            return Prop::is(block.variable(row, 0), values);
        }
        self.atoms += values.len();
        Prop::any(values.iter().map(|value| Prop::on(block.variable(row, value))).collect())
    }

    #[inline]
    fn find(&self, term: &Predicted) -> Found {
        let row = match term.arguments.as_slice() {
            [Term::Variable(a), Term::Variable(b)] => {
                self.layout.row(term.predict, &[self.binding[a.index()], self.binding[b.index()]])
            }
            others => match self.evidence().terms(others) {
                Some(arguments) => self.layout.row(term.predict, &arguments),
                None => return Found::Unknown(self.evidence().gap(others).flatten()),
            },
        };
        match (row, self.layout.block(term.predict).absent) {
            (Some(row), _) => Found::Row(row),
            (None, Absent::Unknown) => Found::Unknown(term.last_slot()),
            (None, absent) => Found::Fixed(absent),
        }
    }
}

impl Found {
    fn gap(self) -> Option<Owner> {
        if let Found::Unknown(owner) = self { Some(owner) } else { None }
    }
}
