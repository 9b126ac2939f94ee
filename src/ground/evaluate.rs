//! Evaluates a rule on an example, leaving only what the model decides.

use smallvec::SmallVec;

use super::join::{Join, Source, Step, Tests};
use super::layout::Layout;
use super::prop::Prop;
use crate::check::program::{
    Comparison, Counted, Fact, Formula, Number, Predicted, Program, Quantified, Term, Variable,
};
use crate::data::Example;
use crate::values::ValueSet;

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
}

impl<'a> Evaluator<'a> {
    pub fn new(
        program: &'a Program,
        example: &'a dyn Example,
        layout: &'a Layout,
        variables: &'a [Variable],
        joins: &'a [Join<'a>],
    ) -> Self {
        let binding = SmallVec::from_elem(0, variables.len());
        Self { program, example, layout, variables, joins, binding, bindings_visited: 0, atoms: 0 }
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
        let (layout, example) = (self.layout, self.example);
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
        let passes = tests.skips.iter().all(|&(formula, value)| self.formula(formula).value() != Some(value));
        self.atoms = atoms;
        passes && tests.terms.iter().all(|term| self.row(term).is_some())
    }

    pub fn formula(&mut self, formula: &Formula) -> Prop {
        match formula {
            Formula::Constant(value) => Prop::constant(*value),
            Formula::Not(inner) => self.formula(inner).negated(),
            Formula::And(items) => self.junction(false, items.iter().map(|item| (item, true))),
            Formula::Or(items) => self.junction(true, items.iter().map(|item| (item, true))),
            // The conclusion goes first, because it is more often evidence that settles the instance.
            Formula::Implies(sides) => self.junction(true, [(&sides[1], true), (&sides[0], false)].into_iter()),
            Formula::Iff(sides) => Prop::iff(self.formula(&sides[0]), self.formula(&sides[1])),
            Formula::Forall(inner) => Prop::all(self.instances(inner, Some(false))),
            Formula::Exists(inner) => Prop::any(self.instances(inner, Some(true))),
            Formula::Count(counted, comparison, bound) => {
                let before = self.atoms;
                let items = match counted {
                    Counted::Bindings(inner) => self.instances(inner, None),
                    Counted::Listed(items) => items.iter().map(|item| self.formula(item)).collect(),
                };
                if matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
                    // Both bounds hold a copy of the items.
                    self.atoms += self.atoms - before;
                }
                if self.is_exhausted() { Prop::constant(true) } else { count(items, *comparison, self.number(bound)) }
            }
            Formula::Compare(comparison, sides) => {
                Prop::constant(comparison.holds(self.number(&sides[0]), self.number(&sides[1])))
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
            Formula::Takes(term, values) => self.takes(term, values.clone()),
            Formula::TakesTerm(term, value) => self.takes_value(term, self.term(value) as usize),
            Formula::Same(left, right) => {
                let width = self.layout.block(left.predict).width.min(self.layout.block(right.predict).width);
                let both = |value| Prop::all(vec![self.takes_value(left, value), self.takes_value(right, value)]);
                Prop::any((0..width).map(both).collect())
            }
        }
    }

    /// An `or` if one true operand is `decisive`, else an `and`. Each operand comes with its sign.
    fn junction<'f>(&mut self, decisive: bool, operands: impl Iterator<Item = (&'f Formula, bool)>) -> Prop {
        let mut open = Vec::new();
        for (operand, sign) in operands {
            let prop = self.formula(operand).with_sign(sign);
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
    fn instances(&mut self, quantified: &Quantified, decisive: Option<bool>) -> Vec<Prop> {
        let neutral = Some(decisive == Some(false));
        let mut props = Vec::new();
        self.for_each_binding(quantified, &mut |this| {
            let atoms = this.atoms;
            let prop = this.formula(&quantified.body);
            let value = prop.value();
            if value.is_some() {
                this.atoms = atoms + usize::from(value != neutral);
            }
            props.extend((value != neutral).then_some(prop));
            value.is_none() || value != decisive
        });
        props
    }

    fn takes_value(&mut self, term: &Predicted, value: usize) -> Prop {
        self.takes(term, ValueSet::of(self.layout.block(term.predict).width, [value]))
    }

    fn takes(&mut self, term: &Predicted, values: ValueSet) -> Prop {
        let block = self.layout.block(term.predict);
        let row = self.row(term).expect("joins skip bindings that read an unknown term");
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
}

/// "The number of true `items` compares with `bound` like this".
fn count(items: Vec<Prop>, comparison: Comparison, bound: f64) -> Prop {
    if bound.is_nan() {
        return Prop::constant(comparison == Comparison::NotEqual);
    }
    let at_least = |items| Prop::at_least(bound.ceil() as usize, items);
    let more_than = |items| Prop::at_least((bound.floor() + 1.0) as usize, items);
    match comparison {
        Comparison::AtLeast => at_least(items),
        Comparison::Less => at_least(items).negated(),
        Comparison::Greater => more_than(items),
        Comparison::AtMost => more_than(items).negated(),
        Comparison::Equal | Comparison::NotEqual => {
            Prop::all(vec![at_least(items.clone()), more_than(items).negated()])
                .with_sign(comparison == Comparison::Equal)
        }
    }
}
