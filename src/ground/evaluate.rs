//! Evaluates a rule on an example, leaving only what the model decides.
//!
//! The logic has three values, but a [`Prop`] needs only two. A formula is "not false" exactly when it holds with each
//! unknown test counted in its favour: as true, or as false under a negation. It is "true" when it holds with each
//! counted against it. A `forall` asks the first of the unknowns that belong to it, and `exists` and `count` the second.

use smallvec::SmallVec;

use super::interval::Interval;
use super::join::{Join, Source, Step, Tests};
use super::layout::Layout;
use super::prop::Prop;
use crate::base::values::ValueSet;
use crate::data::{ColumnId, ColumnKind, Example};
use crate::lang::program::{
    Comparison, Counted, Fact, Formula, Number, Predicted, Program, Quantified, Slot, Term, Variable,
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
    has_empty_cells: bool,
    unknowns_met: usize,
    /// For each slot, whether the unknowns of its quantifier count the opposite way to an empty cell.
    is_inverted: SmallVec<[bool; 8]>,
    is_innermost_inverted: bool,
}

/// What a formula gives as unknowns count here and, if that differs, as they would under one more negation.
#[derive(PartialEq)]
struct BothWays<T> {
    here: T,
    flipped: Option<T>,
}

impl<T> BothWays<T> {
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
        has_empty_cells: bool,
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
            has_empty_cells,
            unknowns_met: 0,
            is_inverted: SmallVec::from_elem(false, variables.len()),
            is_innermost_inverted: false,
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
        let layout = self.layout;
        let example = self.example;
        let size = self.program.range(self.variables[step.slot.index()].sort, example);
        let known = match step.source {
            Source::All => 0,
            Source::Partners(slot, _) | Source::Related(_, slot) => self.binding[slot.index()],
        };
        let mut try_value = |value| {
            self.binding[step.slot.index()] = value;
            self.bindings_visited += 1;
            !self.is_exhausted() && (!self.passes(&step.tests) || self.bind(rest, visit))
        };
        match step.source {
            Source::Partners(_, end) => layout.partners(end, known).all(&mut try_value),
            Source::Related(column, _) if let Some(values) = example.related(column, known) => {
                values.iter().copied().all(&mut try_value)
            }
            _ => (0..size as u32).all(&mut try_value),
        }
    }

    fn passes(&mut self, tests: &Tests) -> bool {
        let atoms = self.atoms;
        let passes = tests.skips.iter().all(|&(formula, value)| self.truth(formula, !value).value() != Some(value));
        self.atoms = atoms;
        passes && tests.terms.iter().all(|term| self.row(term).is_some())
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
            Formula::Compare(comparison, sides) if self.has_empty_cells => {
                let verdict = self.interval(&sides[0]).compare(*comparison, self.interval(&sides[1]));
                verdict.map_or_else(|| self.unknown(None, unknown), Prop::constant)
            }
            Formula::Compare(comparison, sides) => {
                Prop::constant(comparison.holds(self.number(&sides[0]), self.number(&sides[1])))
            }
            Formula::Missing(column) => Prop::constant(self.is_empty(*column)),
            _ if self.has_empty_cells && formula.reads().cells.iter().any(|&cell| self.is_empty(cell)) => {
                self.unknown(None, unknown)
            }
            Formula::Member(term, values) => Prop::constant(values.contains(self.term(term) as usize)),
            Formula::Equal(left, right) => Prop::constant(self.term(left) == self.term(right)),
            Formula::Fact(fact) => match self.fact(fact) {
                certain @ (0.0 | 1.0) => Prop::constant(certain == 1.0),
                _ => {
                    self.atoms += 1;
                    let variable = self.layout.fact_variable(fact.column, self.term(&fact.arguments[0]));
                    Prop::on(variable.expect("the layout lists every uncertain fact"))
                }
            },
            Formula::Takes(term, values) => match self.row(term) {
                Some(row) => self.takes(term, row, values.clone()),
                None => self.unknown(term.last_slot(), unknown),
            },
            Formula::TakesTerm(term, value) => match self.row(term) {
                Some(row) => self.takes_value(term, row, self.term(value) as usize),
                None => self.unknown(term.last_slot(), unknown),
            },
            Formula::Same(left, right) => self.same(left, right, unknown),
        }
    }

    /// The value of a test that is unknown, and whose last variable is `owner`.
    fn unknown(&mut self, owner: Option<Slot>, unknown: bool) -> Prop {
        self.unknowns_met += 1;
        Prop::constant(unknown != owner.is_some_and(|slot| self.is_inverted[slot.index()]))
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
        let atoms_before = self.atoms;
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
        self.atoms += 3 * (self.atoms - atoms_before);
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
        let atoms_before = self.atoms;
        let items = self.both_ways(unknown, |this, unknown| match counted {
            Counted::Bindings(inner) => this.instances(inner, None, unknown),
            Counted::Listed(items) => items.iter().map(|item| this.truth(item, unknown)).collect(),
        });
        if matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            // Both bounds hold a copy of the items.
            self.atoms += self.atoms - atoms_before;
        }
        let bound = self.interval(bound);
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

    fn same(&mut self, left: &Predicted, right: &Predicted, unknown: bool) -> Prop {
        let (Some(left_row), Some(right_row)) = (self.row(left), self.row(right)) else {
            let absent = [left, right].into_iter().filter(|term| self.row(term).is_none());
            return self.unknown(absent.filter_map(Predicted::last_slot).max(), unknown);
        };
        let width = self.layout.block(left.predict).width.min(self.layout.block(right.predict).width);
        let both =
            |value| Prop::all(vec![self.takes_value(left, left_row, value), self.takes_value(right, right_row, value)]);
        Prop::any((0..width).map(both).collect())
    }

    fn takes_value(&mut self, term: &Predicted, row: usize, value: usize) -> Prop {
        self.takes(term, row, ValueSet::of(self.layout.block(term.predict).width, [value]))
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

    fn row(&self, term: &Predicted) -> Option<usize> {
        match term.arguments.as_slice() {
            [subject, object] => self.layout.row(term.predict, &[self.term(subject), self.term(object)]),
            others => self.layout.row(term.predict, &self.arguments(others)),
        }
    }

    fn arguments(&self, terms: &[Term]) -> SmallVec<[u32; 4]> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn term(&self, term: &Term) -> u32 {
        match term {
            Term::Variable(slot) => self.binding[slot.index()],
            Term::Value(value) => *value,
            Term::Fact(fact) => self.fact(fact) as u32,
            Term::Neighbour(..) => unreachable!("only text has neighbours, and `topics` evaluates it"),
        }
    }

    fn fact(&self, fact: &Fact) -> f64 {
        match fact.arguments.as_slice() {
            [only] => self.example.fact(fact.column, &[self.term(only)]),
            several => self.example.fact(fact.column, &self.arguments(several)),
        }
    }

    fn number(&self, number: &Number) -> f64 {
        match number {
            Number::Constant(constant) => *constant,
            Number::Fact(fact) => self.fact(fact),
            Number::Integer(term, integers) => integers[self.term(term) as usize],
            Number::Abs(inner) => self.number(inner).abs(),
            Number::Binary(operator, sides) => operator.apply(self.number(&sides[0]), self.number(&sides[1])),
        }
    }

    fn is_empty(&self, cell: ColumnId) -> bool {
        self.example.fact(cell, &[]).is_nan()
    }

    fn interval(&self, number: &Number) -> Interval {
        match number {
            Number::Fact(fact) if self.fact(fact).is_nan() => match self.program.columns[fact.column].kind {
                ColumnKind::Truth => Interval::around([0.0, 1.0]),
                _ => Interval::ANY,
            },
            Number::Integer(Term::Fact(fact), integers) if self.fact(fact).is_nan() => {
                Interval::around(integers.iter().copied())
            }
            Number::Abs(inner) => self.interval(inner).abs(),
            Number::Binary(operator, sides) => self.interval(&sides[0]).apply(*operator, self.interval(&sides[1])),
            _ => Interval::point(self.number(number)),
        }
    }
}
