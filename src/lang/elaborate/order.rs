//! What `entity X in order` adds: comparisons of entities, `first`, `last` and `index`.

use super::resolve::{Head, Resolved, arity_error};
use super::{Elaborator, Guess};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::data::{SortId, Values};
use crate::lang::program::{Comparison, Formula, Number, Operator, Term};
use crate::lang::syntax::ast::ExprKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    First,
    Last,
    Index,
}

pub(super) const ORDER: [(&str, Order); 3] = [("first", Order::First), ("last", Order::Last), ("index", Order::Index)];

impl<'a> Elaborator<'a> {
    /// The sort of the entity of a record that this is, or that it steps from.
    pub(super) fn entity_sort(&mut self, resolved: &Resolved<'a>) -> Option<SortId> {
        if !self.signature.is_about_records {
            return None;
        }
        let Some(ExprKind::Arithmetic(Operator::Add | Operator::Subtract, start, _)) = resolved.kind() else {
            return self.sort_of(resolved).filter(|&sort| self.signature.sorts[sort].is_entity());
        };
        let reported = self.diagnostics.len();
        let start = self.resolve(&resolved.scope.close(start));
        self.diagnostics.truncate(reported);
        self.descend(|this| this.entity_sort(&start?))
    }

    /// Such as `s < t` or `s == t + 1`.
    pub(super) fn ordered_comparison(
        &mut self,
        comparison: Comparison,
        sides: [&Resolved<'a>; 2],
        sort: SortId,
        span: &Span,
    ) -> Option<Formula> {
        self.require_order(sort, span, sides[0])?;
        if let Some(number) = sides.iter().find(|side| matches!(side.kind(), Some(ExprKind::Number(_)))) {
            let error = Diagnostic::error(Code::Type, span, "an entity cannot be compared with a number");
            return self.report(&number.scope, error.help("its place is a number, as in `index(t) == 0`"));
        }
        let [left, right] = sides.map(|side| self.term(side, sort));
        let [left, right] = [left?, right?];
        Some(match comparison {
            Comparison::Equal => Formula::Equal(left, right),
            Comparison::NotEqual => Formula::Equal(left, right).negated(),
            _ => Formula::Compare(comparison, Box::new([left, right].map(Number::Index))),
        })
    }

    /// `first(t)` or `last(t)`.
    pub(super) fn end_test(&mut self, end: Order, call: &Resolved<'a>) -> Option<Formula> {
        let (term, sort) = self.ordered_argument(end, call)?;
        let place = match end {
            Order::Last => Number::Binary(Operator::Subtract, Box::new([Number::Size(sort), Number::Constant(1.0)])),
            _ => Number::Constant(0.0),
        };
        Some(Formula::Compare(Comparison::Equal, Box::new([Number::Index(term), place])))
    }

    pub(super) fn ordered_argument(&mut self, function: Order, call: &Resolved<'a>) -> Option<(Term, SortId)> {
        let [argument] = &call.arguments[..] else {
            let (name, _) = ORDER.iter().find(|(_, order)| *order == function)?;
            return self.report(&call.scope, arity_error(name, 1, call.arguments.len(), call.span));
        };
        let argument = self.resolve(argument)?;
        let ordered: Vec<_> = self.ordered_sorts().collect();
        let sort = match (self.entity_sort(&argument), &ordered[..], &argument.head) {
            (Some(sort), ..) | (None, &[sort], _) => sort,
            (None, [], &Head::Variable(slot)) if self.variable_sort(slot).is_none() => {
                let entities = self.signature.sorts.iter().position(|sort| sort.is_entity());
                self.guesses.extend(entities.map(|sort| (Guess::Named, slot, SortId::new(sort))));
                return None;
            }
            // Another use must say which of the sorts it is.
            (None, [_, ..], Head::Variable(_) | Head::Expr(_)) if self.is_unsorted(&argument) => return None,
            _ => return self.mismatch("an entity", &argument),
        };
        self.require_order(sort, call.span, call)?;
        Some((self.term(&argument, sort)?, sort))
    }

    /// Whether it is a variable that has no sort yet, or a step from one.
    pub(super) fn is_unsorted(&mut self, resolved: &Resolved<'a>) -> bool {
        match (&resolved.head, resolved.kind()) {
            (&Head::Variable(slot), _) => self.variable_sort(slot).is_none(),
            (_, Some(ExprKind::Arithmetic(_, start, _))) => self
                .resolve(&resolved.scope.close(start))
                .is_none_or(|start| self.descend(|this| Some(this.is_unsorted(&start))) != Some(false)),
            _ => false,
        }
    }

    fn ordered_sorts(&self) -> impl Iterator<Item = SortId> {
        (0..self.signature.sorts.len()).map(SortId::new).filter(|&sort| self.is_ordered(sort))
    }

    pub(super) fn is_ordered(&self, sort: SortId) -> bool {
        matches!(self.signature.sorts[sort].values, Values::Entities { has_neighbours: true, .. })
    }

    pub(super) fn require_order(&mut self, sort: SortId, span: &Span, place: &Resolved<'a>) -> Option<()> {
        if self.is_ordered(sort) {
            return Some(());
        }
        let name = self.sort_name(sort);
        let error = Diagnostic::error(Code::Type, span, format!("`{name}` has no order"));
        self.report(&place.scope, error.help(format!("declare `entity {name} in order;`")))
    }
}
