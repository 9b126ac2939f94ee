//! What a program says about its table's columns, which the reader needs before the program can be checked.

use rustc_hash::{FxHashMap, FxHashSet};

use super::modules::Modules;
use super::signature::integers;
use crate::data::Labels;
use crate::data::table::{Declarations, Kind, is_missing};
use crate::lang::syntax::ast::{Declaration, Expr, ExprKind, GivenKind};

impl Modules {
    /// Any mistake in them is left for the check to report.
    pub fn table_declarations(&self) -> Declarations {
        let mut bodies = Bodies::default();
        let mut formulas = Vec::new();
        for (_, declaration) in self.declarations() {
            match declaration {
                Declaration::Sort(sort) => _ = bodies.0.insert(&sort.name.text, &sort.members),
                Declaration::Rule(rule) => formulas.push(&rule.body),
                Declaration::Definition(definition) => {
                    bodies.0.insert(&definition.name.text, &definition.body);
                    formulas.push(&definition.body);
                }
                _ => {}
            }
        }
        let kinds = self.givens().map(|(_, given)| (given.name.text.clone(), bodies.kind(&given.kind)));
        let mut tests = Vec::new();
        if self.names().any(|name| is_missing(&name)) {
            formulas.into_iter().for_each(|formula| bodies.collect_tests(formula, &mut tests));
        }
        Declarations { kinds: kinds.collect(), tests }
    }
}

/// What each sort, set and definition stands for.
#[derive(Default)]
struct Bodies<'a>(FxHashMap<&'a str, &'a Expr>);

impl<'a> Bodies<'a> {
    fn kind(&self, given: &GivenKind) -> Kind {
        match given {
            GivenKind::Bool => Kind::Truth,
            GivenKind::Number => Kind::Number,
            GivenKind::Date => Kind::Date,
            GivenKind::Category => Kind::Categories(Labels::default()),
            GivenKind::Text | GivenKind::Image | GivenKind::Vector | GivenKind::Box | GivenKind::AnyOf(_) => Kind::Text,
            GivenKind::OneOf(values) => {
                let named = name(values).and_then(|sort| self.0.get(sort).copied());
                let values = named.unwrap_or(values).children().into_iter().flat_map(|member| match member.kind {
                    ExprKind::Number(_) | ExprKind::Range(..) => integers(member).unwrap_or_default(),
                    _ => name(member).map(str::to_owned).into_iter().collect(),
                });
                Kind::Values(values.take(super::signature::MAX_SORT_SIZE).collect::<Vec<_>>().into())
            }
        }
    }

    fn collect_tests(&self, formula: &'a Expr, tests: &mut Vec<Labels>) {
        if !matches!(formula.kind, ExprKind::Is(..) | ExprKind::Compare(..) | ExprKind::Call(..)) {
            return formula.children().into_iter().for_each(|child| self.collect_tests(child, tests));
        }
        let mut names = FxHashSet::default();
        let mut pending = vec![formula];
        while let Some(expr) = pending.pop() {
            pending.extend(expr.children());
            pending.extend(name(expr).filter(|&name| names.insert(name)).and_then(|name| self.0.get(name)));
        }
        if names.iter().any(|name| is_missing(name)) {
            tests.push(names.into_iter().map(str::to_owned).collect::<Vec<_>>().into());
        }
    }
}

fn name(expr: &Expr) -> Option<&str> {
    if let ExprKind::Name(path) | ExprKind::Call(path, _) = &expr.kind { Some(&path.name.text) } else { None }
}
