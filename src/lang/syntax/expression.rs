//! Precedence climbing over the flat operand and operator lists that the grammar yields.

use pest::iterators::Pair;

use super::ast::{Binder, Comparison, Expr, ExprKind, Name, Operator, Path, Quantified};
use super::{Children, MAX_NESTING, Reader, Rule, number, too_deep};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::source::Span;

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Iff,
    Implies,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Operand,
}

/// The level of an operator, and the loosest level that its right side may hold.
fn levels(operator: &Pair<Rule>) -> (Level, Level) {
    match operator.as_str() {
        "<->" => (Level::Iff, Level::Implies),
        "->" => (Level::Implies, Level::Implies),
        "or" => (Level::Or, Level::And),
        "and" => (Level::And, Level::Comparison),
        "+" | "-" => (Level::Sum, Level::Product),
        "*" | "/" => (Level::Product, Level::Operand),
        _ => (Level::Comparison, Level::Sum),
    }
}

impl Reader<'_> {
    /// Reads operands for as long as their operators bind at least as tightly as `loosest`.
    fn climb(&self, items: &mut Children, loosest: Level, mut depth: usize) -> Result<Expr> {
        let mut left = self.operand(items, depth)?;
        let mut previous = None;
        while let Some(operator) = items.0.next_if(|operator| levels(operator).0 >= loosest) {
            let (level, right_level) = levels(&operator);
            if level == Level::Comparison && previous == Some(level) {
                return Err(Diagnostic::error(Code::Syntax, &self.span(&operator), "comparisons do not chain")
                    .help("join two comparisons with `and`")
                    .into());
            }
            // A run of `and` or `or` is one wide node. Other runs deepen the tree on the left.
            let widens = previous == Some(level) && matches!(level, Level::And | Level::Or);
            depth += usize::from(!widens);
            previous = Some(level);
            left = match operator.as_rule() {
                Rule::test => self.test(left, operator, depth)?,
                _ => join(left, operator.as_str(), self.climb(items, right_level, depth)?),
            };
        }
        Ok(left)
    }

    fn operand(&self, items: &mut Children, mut depth: usize) -> Result<Expr> {
        let first = items.required();
        let span = self.span(&first);
        if depth > MAX_NESTING {
            return Err(too_long(&span, items).into());
        }
        let body_level = match first.as_rule() {
            Rule::quantifier => Level::Iff,
            Rule::negation => Level::Comparison,
            Rule::negative => Level::Operand,
            _ => {
                let mut value = self.primary(first, depth)?;
                while let Some(field) = items.optional(Rule::field) {
                    let field = self.name(Children::of(field).required());
                    depth += 1;
                    if depth > MAX_NESTING {
                        return Err(too_long(&field.span, items).into());
                    }
                    value = Expr { span: span.to(&field.span), kind: ExprKind::Field(Box::new(value), field) };
                }
                return Ok(value);
            }
        };
        let body = Box::new(self.climb(items, body_level, depth + 1)?);
        let span = span.to(&body.span);
        let kind = match first.as_rule() {
            Rule::negation => ExprKind::Not(body),
            Rule::negative => ExprKind::Negative(body),
            _ => {
                let mut children = Children::of(first);
                let keyword = children.required();
                let binders = self.binders(children.required(), depth)?;
                let quantified = Quantified { keyword: self.span(&keyword), binders, body };
                match keyword.as_rule() {
                    Rule::kw_forall => ExprKind::Forall(quantified),
                    _ => ExprKind::Exists(quantified),
                }
            }
        };
        Ok(Expr { kind, span })
    }

    pub(super) fn primary(&self, pair: Pair<Rule>, depth: usize) -> Result<Expr> {
        let span = self.span(&pair);
        let each = |list| Children::of(list).map(|item| self.primary(item, depth + 1)).collect::<Result<_>>();
        let mut children = Children::of(pair.clone());
        let kind = match pair.as_rule() {
            Rule::expression => return self.climb(&mut children, Level::Iff, depth),
            Rule::group => self.primary(children.required(), depth + 1)?.kind,
            Rule::boolean => ExprKind::Boolean(pair.as_str() == "true"),
            Rule::number | Rule::signed => ExprKind::Number(number(&pair)),
            Rule::date => ExprKind::Date(self.name(children.last().expect("the grammar requires a string"))),
            Rule::range => ExprKind::Range(number(&children.required()), number(&children.required())),
            Rule::path | Rule::value_path => ExprKind::Name(self.path(pair)),
            Rule::members => ExprKind::Members(each(pair)?),
            Rule::call => ExprKind::Call(self.path(children.required()), each(children.required())?),
            Rule::count => {
                let keyword = self.span(&children.required());
                match children.optional(Rule::binders) {
                    Some(binders) => ExprKind::CountBindings(Quantified {
                        keyword,
                        binders: self.binders(binders, depth)?,
                        body: Box::new(self.primary(children.required(), depth + 1)?),
                    }),
                    None => ExprKind::CountListed(each(children.required())?),
                }
            }
            other => unreachable!("{other:?} is not an operand"),
        };
        Ok(Expr { kind, span })
    }

    pub(super) fn path(&self, pair: Pair<Rule>) -> Path {
        let span = self.span(&pair);
        if pair.as_rule() == Rule::in_label {
            return Path { modules: Vec::new(), name: self.name(pair), span };
        }
        let mut modules: Vec<Name> = Children::of(pair).map(|name| self.name(name)).collect();
        let name = modules.pop().expect("a path holds a name");
        Path { modules, name, span }
    }

    fn test(&self, subject: Expr, test: Pair<Rule>, depth: usize) -> Result<Expr> {
        let span = subject.span.to(&self.span(&test));
        let mut children = Children::of(test);
        children.required();
        let negated = children.optional(Rule::negation).is_some();
        let tested = self.primary(children.required(), depth)?;
        let test = Expr { kind: ExprKind::Is(Box::new(subject), Box::new(tested)), span: span.clone() };
        Ok(if negated { Expr { kind: ExprKind::Not(Box::new(test)), span } } else { test })
    }

    fn binders(&self, binders: Pair<Rule>, depth: usize) -> Result<Vec<Binder>> {
        let binder = |pair| {
            let mut children = Children::of(pair);
            let name = self.name(children.required());
            let domain = children.last().map(|domain| self.primary(domain, depth + 1)).transpose()?;
            Ok(Binder { name, domain })
        };
        Children::of(binders).map(binder).collect()
    }
}

fn too_long(span: &Span, rest: &Children) -> Diagnostic {
    too_deep(span, &format!("{} more operators and operands follow", rest.0.len()))
}

fn join(left: Expr, operator: &str, right: Expr) -> Expr {
    let span = left.span.to(&right.span);
    let kind = match (operator, left) {
        ("and", Expr { kind: ExprKind::And(mut operands), .. }) => {
            operands.push(right);
            ExprKind::And(operands)
        }
        ("or", Expr { kind: ExprKind::Or(mut operands), .. }) => {
            operands.push(right);
            ExprKind::Or(operands)
        }
        ("and", left) => ExprKind::And(vec![left, right]),
        ("or", left) => ExprKind::Or(vec![left, right]),
        (_, left) => {
            let left = Box::new(left);
            let right = Box::new(right);
            match operator {
                "<->" => ExprKind::Iff(left, right),
                "->" => ExprKind::Implies(left, right),
                "==" => ExprKind::Compare(Comparison::Equal, left, right),
                "!=" => ExprKind::Compare(Comparison::NotEqual, left, right),
                "<" => ExprKind::Compare(Comparison::Less, left, right),
                "<=" => ExprKind::Compare(Comparison::AtMost, left, right),
                ">" => ExprKind::Compare(Comparison::Greater, left, right),
                ">=" => ExprKind::Compare(Comparison::AtLeast, left, right),
                "+" => ExprKind::Arithmetic(Operator::Add, left, right),
                "-" => ExprKind::Arithmetic(Operator::Subtract, left, right),
                "*" => ExprKind::Arithmetic(Operator::Multiply, left, right),
                "/" => ExprKind::Arithmetic(Operator::Divide, left, right),
                other => unreachable!("{other} is not an operator"),
            }
        }
    };
    Expr { kind, span }
}
