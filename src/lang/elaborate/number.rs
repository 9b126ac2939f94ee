//! Arithmetic, which reads only evidence.

use super::order::Order;
use super::resolve::{Head, Resolved, arity_error};
use super::{Closure, Elaborator, Guess, all};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::data::table::date;
use crate::data::{Column, ColumnKind, SortId, Values};
use crate::lang::program::{Number, Operator, Term};
use crate::lang::syntax::ast::ExprKind;

impl<'a> Elaborator<'a> {
    /// Whether this can only be a number. A literal can also be a value of a sort of integers.
    pub(super) fn is_numeric(&self, resolved: &Resolved) -> bool {
        match resolved.head {
            Head::Math(_) => !resolved.arguments.is_empty(),
            Head::Order(Order::Index) => true,
            Head::Column(id) => matches!(self.signature.columns[id].kind, ColumnKind::Number | ColumnKind::Date),
            _ => matches!(resolved.kind(), Some(ExprKind::Date(_) | ExprKind::Negative(_) | ExprKind::Arithmetic(..))),
        }
    }

    /// A table cannot tell a yes-or-no column from one of counts that are all 0 or 1, so it is both.
    pub(super) fn is_flag_cell(&self, resolved: &Resolved) -> bool {
        let is_flag = |column: &Column| column.kind == ColumnKind::Truth && column.arguments.is_empty();
        !self.signature.is_about_records
            && matches!(resolved.head, Head::Column(id) if is_flag(&self.signature.columns[id]))
    }

    fn number(&mut self, closure: &Closure<'a>) -> Option<Number> {
        let resolved = self.resolve(closure)?;
        self.descend(|this| this.resolved_number(&resolved))
    }

    pub(super) fn resolved_number(&mut self, resolved: &Resolved<'a>) -> Option<Number> {
        let scope = &resolved.scope;
        match (&resolved.head, resolved.kind()) {
            (_, Some(ExprKind::Number(number))) => Some(Number::Constant(*number)),
            (_, Some(ExprKind::Date(written))) => date(&written.text).map(Number::Constant).or_else(|| {
                let error = Diagnostic::error(Code::Type, &written.span, "this is no date, or could be two");
                self.report(scope, error.help("write it as `date(\"2024-10-05\")`"))
            }),
            (_, Some(ExprKind::Negative(inner))) => {
                Some(combine(Operator::Subtract, Number::Constant(0.0), self.number(&scope.close(inner))?))
            }
            (_, Some(ExprKind::Arithmetic(operator, left, right))) => {
                let left = self.number(&scope.close(left));
                let right = self.number(&scope.close(right));
                Some(combine(*operator, left?, right?))
            }
            (Head::Order(Order::Index), _) => Some(Number::Index(self.ordered_argument(Order::Index, resolved)?.0)),
            (Head::Math(operator), _) => self.math(*operator, resolved),
            (Head::Column(id), _) if self.is_numeric(resolved) || self.is_flag_cell(resolved) => {
                self.fact(*id, resolved).map(Number::Fact)
            }
            (Head::Label(name), _) => self.unknown_name(name, "name", &[], scope),
            (Head::Variable(_) | Head::Column(_), _) => match self.sort_of(resolved) {
                None if let Head::Variable(slot) = resolved.head => {
                    self.guesses.extend(self.argument_sort.map(|sort| (Guess::Named, slot, sort)));
                    None
                }
                Some(sort) if let Some(integers) = self.integers_of(sort) => {
                    self.spend(size_of_val(integers.as_slice()));
                    Some(Number::Integer(self.term(resolved, sort)?, integers.into()))
                }
                _ => self.mismatch("a number", resolved),
            },
            _ => self.mismatch("a number", resolved),
        }
    }

    /// Arithmetic in the place of a value of `sort`, whose values stand for `integers`.
    pub(super) fn computed(&mut self, resolved: &Resolved<'a>, sort: SortId, integers: Vec<f64>) -> Option<Term> {
        let outer = self.argument_sort.replace(sort);
        let number = self.resolved_number(resolved);
        self.argument_sort = outer;
        let mut values: Vec<_> = integers.into_iter().zip(0..).collect();
        values.sort_by(|left, right| left.0.total_cmp(&right.0));
        self.spend(size_of_val(values.as_slice()));
        Some(Term::Computed(Box::new(number?), values.into()))
    }

    fn math(&mut self, operator: Option<Operator>, call: &Resolved<'a>) -> Option<Number> {
        let mut numbers = all(call.arguments.iter().map(|argument| self.number(argument)))?;
        match (operator, numbers.len()) {
            (None, 1) => Some(Number::Abs(Box::new(numbers.remove(0)))),
            (None, given) => self.report(&call.scope, arity_error("abs", 1, given, call.span)),
            (Some(operator), 2..=100) => numbers.into_iter().reduce(|left, right| combine(operator, left, right)),
            (Some(_), _) => self.report(
                &call.scope,
                Diagnostic::error(Code::Arity, call.span, "`min` and `max` take from 2 to 100 arguments"),
            ),
        }
    }

    /// What each value stands for, if the sort holds only integers.
    pub(super) fn integers_of(&self, sort: SortId) -> Option<Vec<f64>> {
        let Values::Declared(labels) = &self.signature.sorts[sort].values else { return None };
        labels.names().iter().map(|name| name.parse::<i64>().ok().map(|integer| integer as f64)).collect()
    }
}

fn combine(operator: Operator, left: Number, right: Number) -> Number {
    match (left, right) {
        (Number::Constant(left), Number::Constant(right)) => Number::Constant(operator.apply(left, right)),
        sides => Number::Binary(operator, Box::new(sides.into())),
    }
}
