//! Keeps dates apart from numbers. Both are days to the evaluator, so `day > 2024-10-05` would otherwise mean `day > 2009`.

use super::Elaborator;
use super::resolve::{Head, Resolved};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::data::ColumnKind;
use crate::lang::program::Operator;
use crate::lang::syntax::ast::ExprKind;

impl<'a> Elaborator<'a> {
    pub(super) fn require_alike(&mut self, left: &Resolved<'a>, right: &Resolved<'a>, span: &Span) -> Option<()> {
        let is_literal = |side: &Resolved| matches!(side.kind(), Some(ExprKind::Date(_)));
        let may_hold_dates = self.has_dates || is_literal(left) || is_literal(right);
        if !may_hold_dates || self.net_dates(left)? == self.net_dates(right)? {
            return Some(());
        }
        let error = Diagnostic::error(Code::Type, span, "a date cannot be compared with a number");
        self.report(
            &left.scope,
            error.help("write a date as `date(\"2024-10-05\")`; one date minus another is a number of days"),
        )
    }

    /// How many dates a sum adds, less those that it subtracts: 1 for a date, and 0 for a number.
    fn net_dates(&mut self, resolved: &Resolved<'a>) -> Option<i32> {
        let of = |this: &mut Self, closure| {
            let inner = this.resolve(&closure)?;
            this.net_dates(&inner)
        };
        let scope = &resolved.scope;
        Some(match (&resolved.head, resolved.kind()) {
            (Head::Column(id), _) => (self.signature.columns[*id].kind == ColumnKind::Date).into(),
            (_, Some(ExprKind::Date(_))) => 1,
            (_, Some(ExprKind::Negative(inner))) => -of(self, scope.close(inner))?,
            (_, Some(ExprKind::Arithmetic(Operator::Add, left, right))) => {
                of(self, scope.close(left))? + of(self, scope.close(right))?
            }
            (_, Some(ExprKind::Arithmetic(Operator::Subtract, left, right))) => {
                of(self, scope.close(left))? - of(self, scope.close(right))?
            }
            (Head::Math(_), _) => of(self, resolved.arguments.first()?.clone())?,
            _ => 0,
        })
    }
}
