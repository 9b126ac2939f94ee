//! Connectives, quantifiers and comparisons.

use super::order::Order;
use super::resolve::{Head, Resolved, arity_error};
use super::values::Test;
use super::{Binding, Closure, Elaborator, Scope, all};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::values::ValueSet;
use crate::data::ColumnKind;
use crate::data::table::truth;
use crate::lang::program::{Comparison, Counted, Formula, Number, Outcome, Quantified};
use crate::lang::syntax::ast::{self, Expr, ExprKind};

/// Each variable is a level of recursion when grounding.
const MAX_VARIABLES_IN_SCOPE: usize = 64;

impl<'a> Elaborator<'a> {
    pub(super) fn formula(&mut self, closure: &Closure<'a>) -> Option<Formula> {
        let resolved = self.resolve(closure)?;
        self.descend(|this| this.resolved_formula(&resolved))
    }

    /// Checks an expression whose place expects nothing in particular.
    pub(super) fn anything(&mut self, closure: &Closure<'a>) -> Option<()> {
        let resolved = self.resolve(closure)?;
        self.descend(|this| match &resolved {
            formula if this.is_formula(formula) => this.resolved_formula(formula).map(drop),
            number if this.is_numeric(number) => this.resolved_number(number).map(drop),
            _ => Some(()),
        })
    }

    pub(super) fn is_formula(&self, resolved: &Resolved) -> bool {
        use ExprKind::{And, Boolean, Compare, Exists, Forall, Iff, Implies, Is, Not, Or};
        match resolved.head {
            Head::Applied(_) | Head::Missing | Head::Order(Order::First | Order::Last) => true,
            Head::Predict(id) => self.predict(id).outcome == Outcome::Bool,
            Head::Column(id) => self.signature.columns[id].kind == ColumnKind::Truth,
            _ => matches!(
                resolved.kind(),
                Some(
                    Boolean(_)
                        | Not(_)
                        | And(_)
                        | Or(_)
                        | Implies(..)
                        | Iff(..)
                        | Is(..)
                        | Compare(..)
                        | Forall(_)
                        | Exists(_)
                )
            ),
        }
    }

    /// A yes-or-no column or a `bool` term, which may be tested as in `smoker is yes`.
    fn is_flag(&self, resolved: &Resolved) -> bool {
        let is_given = matches!(resolved.head, Head::Column(id) if self.signature.is_given(id));
        self.is_flag_cell(resolved)
            || (is_given || matches!(resolved.head, Head::Predict(_))) && self.is_formula(resolved)
    }

    pub(super) fn is_count(&self, resolved: &Resolved) -> bool {
        matches!(resolved.kind(), Some(ExprKind::CountBindings(_) | ExprKind::CountListed(_)))
    }

    fn resolved_formula(&mut self, resolved: &Resolved<'a>) -> Option<Formula> {
        match &resolved.head {
            Head::Applied(callee) => self.applied(callee, &resolved.arguments, resolved),
            Head::Missing => self.missing(resolved),
            Head::Order(end @ (Order::First | Order::Last)) => self.end_test(*end, resolved),
            Head::Predict(id) if self.is_formula(resolved) => {
                Some(Formula::Takes(self.predicted(*id, &resolved.arguments, resolved)?, ValueSet::full(1)))
            }
            Head::Column(id) if self.is_formula(resolved) => self.fact(*id, resolved).map(Formula::Fact),
            Head::Expr(expr) if self.is_formula(resolved) => self.compound(expr, &resolved.scope),
            // `Ped` is `labels is Ped`.
            _ if self.is_predicate(resolved) => self.applied(resolved, &[], resolved),
            _ => self.mismatch("a formula", resolved),
        }
    }

    fn missing(&mut self, call: &Resolved<'a>) -> Option<Formula> {
        let [argument] = &call.arguments[..] else {
            return self.report(&call.scope, arity_error("missing", 1, call.arguments.len(), call.span));
        };
        let argument = self.resolve(argument)?;
        match argument.head {
            Head::Column(id) if self.signature.is_given(id) || self.signature.columns[id].arguments.is_empty() => {
                self.fact(id, &argument).map(Formula::Missing)
            }
            Head::Label(name) => self.unknown_name(name, "column", &[], &argument.scope),
            _ if self.signature.is_about_records => self.mismatch("a `given`", &argument),
            _ => self.mismatch("a column of a table", &argument),
        }
    }

    fn compound(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Option<Formula> {
        Some(match &expr.kind {
            ExprKind::Boolean(value) => Formula::Constant(*value),
            ExprKind::Not(inner) => self.formula(&scope.close(inner))?.negated(),
            ExprKind::And(items) => Formula::And(self.formulas(items, scope)?),
            ExprKind::Or(items) => Formula::Or(self.formulas(items, scope)?),
            ExprKind::Implies(left, right) => Formula::Implies(self.sides(left, right, scope)?),
            ExprKind::Iff(left, right) => Formula::Iff(self.sides(left, right, scope)?),
            ExprKind::Forall(quantified) => Formula::Forall(self.quantified(quantified, true, scope)?),
            ExprKind::Exists(quantified) => Formula::Exists(self.quantified(quantified, false, scope)?),
            ExprKind::Is(left, right) => {
                let (left, right) = self.operands(left, right, scope)?;
                match truth_named(&right).filter(|_| self.is_flag(&left)) {
                    Some(true) => self.resolved_formula(&left)?,
                    Some(false) => self.resolved_formula(&left)?.negated(),
                    None => self.test(&left, &right, Test::Is)?,
                }
            }
            ExprKind::Compare(comparison, left, right) => {
                let (left, right) = self.operands(left, right, scope)?;
                self.comparison(*comparison, &left, &right, &expr.span, scope)?
            }
            _ => unreachable!("`is_formula` lists the same kinds"),
        })
    }

    fn formulas(&mut self, items: &'a [Expr], scope: &Scope<'a>) -> Option<Vec<Formula>> {
        all(items.iter().map(|item| self.formula(&scope.close(item))))
    }

    fn sides(&mut self, left: &'a Expr, right: &'a Expr, scope: &Scope<'a>) -> Option<Box<[Formula; 2]>> {
        let left = self.formula(&scope.close(left));
        let right = self.formula(&scope.close(right));
        Some(Box::new([left?, right?]))
    }

    fn operands(&mut self, left: &'a Expr, right: &'a Expr, scope: &Scope<'a>) -> Option<(Resolved<'a>, Resolved<'a>)> {
        let left = self.resolve(&scope.close(left));
        let right = self.resolve(&scope.close(right));
        left.zip(right)
    }

    fn quantified(
        &mut self,
        quantified: &'a ast::Quantified,
        is_forall: bool,
        outer: &Scope<'a>,
    ) -> Option<Box<Quantified>> {
        let ast::Quantified { keyword, binders, body } = quantified;
        if outer.links().count() + binders.len() > MAX_VARIABLES_IN_SCOPE {
            let message = format!("at most {MAX_VARIABLES_IN_SCOPE} variables may be in scope at once");
            return self.report(outer, Diagnostic::error(Code::Limit, keyword, message));
        }
        let index = self.quantifiers;
        self.quantifiers += 1;
        let mut scope = outer.clone();
        let mut slots = Vec::new();
        let mut restrictions = Vec::new();
        for (position, ast::Binder { name, domain }) in binders.iter().enumerate() {
            if let Some(first) = binders[..position].iter().find(|earlier| earlier.name.text == name.text) {
                let twice = Diagnostic::error(Code::Duplicate, &name.span, format!("`{}` is bound twice", name.text));
                self.report::<()>(&scope, twice.label(&first.name.span, "first bound here"));
            }
            let slot = self.bind(name, scope.frame);
            if let Some(domain) = domain {
                restrictions.push(self.restriction(slot, &name.span, &scope.close(domain)));
            }
            scope = scope.with(name, Binding::Variable(slot));
            slots.push(slot);
        }
        let body = self.formula(&scope.close(body));
        slots.retain(|&slot| self.variable_sort(slot).is_some());
        let mut restrictions = all(restrictions.into_iter())?;
        let mut body = body?;
        // A join can test only evidence that is sure to be there, so any other restriction becomes part of the body.
        let is_unsure = |restriction: &mut Formula| {
            !restriction.predicted().is_empty()
                || self.signature.is_about_records && !restriction.reads().partial.is_empty()
                || restriction.reads().columns.iter().any(|&column| self.signature.is_given(column))
        };
        for condition in restrictions.extract_if(.., is_unsure) {
            body = if is_forall { conditional(condition, body) } else { Formula::And(vec![condition, body]) };
        }
        Some(Box::new(Quantified { index, span: keyword.clone(), slots, restrictions, body }))
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        left: &Resolved<'a>,
        right: &Resolved<'a>,
        span: &Span,
        scope: &Scope<'a>,
    ) -> Option<Formula> {
        if self.is_count(left) {
            return self.count(left, comparison, right);
        }
        if self.is_count(right) {
            return self.count(right, comparison.mirrored(), left);
        }
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if let Some(truth) = truth_named(right).filter(|_| is_equality && self.is_flag(left)) {
            let flag = self.resolved_formula(left)?;
            return Some(if truth == (comparison == Comparison::Equal) { flag } else { flag.negated() });
        }
        let is_only_formula = |side| self.is_formula(side) && !self.is_flag_cell(side);
        if is_equality && (is_only_formula(left) || is_only_formula(right)) {
            let error = Diagnostic::error(Code::Type, span, "formulas cannot be compared with `==` or `!=`");
            return self
                .report(scope, error.help("`a <-> b` says that two formulas agree, and `not a` that one is false"));
        }
        let has_step = [left, right]
            .iter()
            .any(|side| matches!(side.kind(), Some(ExprKind::Arithmetic(..) | ExprKind::Number(_))));
        if (has_step || !is_equality)
            && let Some(sort) = self.entity_sort(left).or_else(|| self.entity_sort(right))
        {
            return self.ordered_comparison(comparison, [left, right], sort, span);
        }
        let is_literal = |side: &Resolved| matches!(side.kind(), Some(ExprKind::Number(_)));
        let is_number = |side| self.is_numeric(side) || self.is_flag_cell(side);
        if !is_equality || is_number(left) || is_number(right) || is_literal(left) && is_literal(right) {
            let [first, second] = [left, right].map(|side| self.resolved_number(side));
            let numbers = Box::new([first?, second?]);
            return self.require_alike(left, right, span).map(|()| Formula::Compare(comparison, numbers));
        }
        let equal = self.test(left, right, Test::Equal)?;
        Some(if comparison == Comparison::Equal { equal } else { equal.negated() })
    }

    fn count(&mut self, count: &Resolved<'a>, comparison: Comparison, bound: &Resolved<'a>) -> Option<Formula> {
        let counted = match count.kind()? {
            ExprKind::CountListed(items) => self.formulas(items, &count.scope).map(Counted::Listed),
            ExprKind::CountBindings(quantified) => {
                let counted = self.quantified(quantified, false, &count.scope);
                // What `forall` may ignore would here decide the count.
                for binder in &quantified.binders {
                    let slot = self.bind(&binder.name, count.scope.frame);
                    self.variables[slot.index()].is_used = true;
                }
                counted.map(Counted::Bindings)
            }
            _ => unreachable!("`is_count` lists the same kinds"),
        };
        match self.resolved_number(bound)? {
            Number::Constant(number) if number.fract() != 0.0 => {
                self.report(&bound.scope, Diagnostic::error(Code::Type, bound.span, "a count compares with an integer"))
            }
            number => Some(Formula::Count(counted?, comparison, number)),
        }
    }
}

/// `condition -> body`, with any leading `forall`s of the body still leading.
fn conditional(condition: Formula, body: Formula) -> Formula {
    match body {
        Formula::Forall(inner) => {
            Formula::Forall(Box::new(Quantified { body: conditional(condition, inner.body), ..*inner }))
        }
        _ => Formula::Implies(Box::new([condition, body])),
    }
}

fn truth_named(resolved: &Resolved) -> Option<bool> {
    matches!(resolved.head, Head::Label(_) | Head::Expr(_)).then(|| truth(resolved.span.text()))?
}
