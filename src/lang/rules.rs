//! The rules in force, and the declarations that none of them uses.

use rustc_hash::FxHashMap;

use super::elaborate::{Elaborated, Elaborator};
use super::modules::{MAIN, ModuleId, Modules};
use super::names::{DefinitionId, Item, Names};
use super::program::{Formula, Quantified, Rule};
use super::signature::Signature;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::lang::syntax::ast::{self, Declaration, ExprKind};

/// Far above any useful weight, and low enough that sums of weights keep the precision of probabilities.
const MAX_WEIGHT: f64 = 1e9;

pub fn check_rules<'a>(
    modules: &'a Modules,
    elaborator: &mut Elaborator<'a>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Rule> {
    let mut rules = Vec::new();
    for module in modules.in_force() {
        let mut seen = FxHashMap::default();
        for declaration in &modules.list[module].declarations {
            let name = match declaration {
                Declaration::Rule(rule) => {
                    rules.extend(check_rule(modules, module, rule, elaborator, diagnostics));
                    &rule.name
                }
                Declaration::Model(model) => &model.name,
                _ => continue,
            };
            if let Some(first) = seen.insert(&name.text, &name.span) {
                let twice = Diagnostic::error(
                    Code::Duplicate,
                    &name.span,
                    format!("two rules or models are named `{}`", name.text),
                );
                diagnostics.push(twice.label(first, "the first is here"));
            }
        }
    }
    rules
}

fn check_rule<'a>(
    modules: &Modules,
    module: ModuleId,
    rule: &'a ast::Rule,
    elaborator: &mut Elaborator<'a>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Rule> {
    if let Some((weight, span)) = &rule.weight
        && !(*weight > 0.0 && *weight <= MAX_WEIGHT)
    {
        let help = if *weight > 0.0 {
            "leave the weight out to make the rule hard"
        } else {
            "to discourage something, negate the formula"
        };
        diagnostics.push(
            Diagnostic::error(Code::Weight, span, format!("a weight must be positive, and at most {MAX_WEIGHT:e}"))
                .help(help),
        );
    }
    let elaborated = elaborator.rule(module, &rule.name, &rule.body, diagnostics)?;
    let name = match module {
        MAIN => rule.name.text.clone(),
        _ => format!("{}::{}", modules.list[module].name(), rule.name.text),
    };
    let weight = rule.weight.as_ref().map_or(f64::INFINITY, |(weight, _)| *weight);
    let rule = Rule { name, weight, ..hard_rule(&rule.name, &rule.body, elaborated) };
    diagnostics.extend(inner_forall(&rule));
    Some(rule)
}

/// The `where` of each `predict`.
pub fn check_conditions<'a>(
    names: &'a Names,
    signature: &Signature,
    elaborator: &mut Elaborator<'a>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Option<Rule>> {
    let mut check = |&(module, written): &(ModuleId, &'a ast::Predict), sorts| {
        let body = written.condition.as_ref()?;
        Some(hard_rule(&written.name, body, elaborator.condition(module, written, sorts, diagnostics)?))
    };
    let predicts = names.predicts.iter().zip(&signature.predicts);
    predicts.map(|(written, predict)| check(written, &predict.as_ref()?.arguments)).collect()
}

fn hard_rule(name: &ast::Name, body: &ast::Expr, elaborated: Elaborated) -> Rule {
    let Elaborated { formula, variables, quantifiers, columns, cells } = elaborated;
    let span = name.span.clone();
    let mut leading = Quantified {
        index: quantifiers,
        span: span.clone(),
        slots: Vec::new(),
        restrictions: Vec::new(),
        body: formula,
    };
    while let Formula::Forall(inner) = leading.body {
        leading.slots.extend(inner.slots);
        leading.restrictions.extend(inner.restrictions);
        leading.body = inner.body;
    }
    let source = body.span.clone();
    Rule { name: name.text.clone(), span, weight: f64::INFINITY, variables, formula: leading, source, columns, cells }
}

fn inner_forall(rule: &Rule) -> Option<Diagnostic> {
    let mut first = None;
    rule.formula.body.walk(&mut |formula| {
        if let Formula::Forall(inner) = formula {
            first.get_or_insert(&inner.span);
        }
    });
    let span =
        first.filter(|_| !rule.is_hard()).map(|span| if span.source.is_standard() { &rule.span } else { span })?;
    let message = format!("a `forall` in the weighted rule `{}` is not leading", rule.name);
    Some(
        Diagnostic::warning(Code::InnerForall, span, message)
            .label(span, "breaking this for many bindings costs the weight only once")
            .help("to charge each binding, move its variables to the start of the rule"),
    )
}

pub fn check_unused(modules: &Modules, names: &Names, elaborator: &mut Elaborator, diagnostics: &mut Vec<Diagnostic>) {
    // A rule with an error may have been about to use anything.
    let is_certain = !diagnostics.iter().any(|it| matches!(it.code, Code::Syntax | Code::Limit)) && !names.is_open;
    let meant: Vec<_> = diagnostics.iter().filter_map(|it| it.replacement.clone()).collect();
    let main = &modules.list[MAIN];
    let is_library = !main.declarations.iter().any(|it| matches!(it, Declaration::Rule(_) | Declaration::Predict(_)));
    let should_warn =
        |name: &ast::Name| is_certain && !is_library && !name.text.starts_with('_') && !meant.contains(&name.text);

    let unused: Vec<_> =
        (0..names.definitions.len()).map(DefinitionId::new).filter(|id| !elaborator.used.contains(id)).collect();
    for &id in &unused {
        let (module, ast::Definition { name, body, .. }) = names.definitions[id.index()];
        if module != MAIN {
            continue;
        }
        if !is_library {
            elaborator.unused_definition(id, diagnostics);
        }
        if should_warn(name) {
            let what = if matches!(body.kind, ExprKind::Members(_)) { "set" } else { "definition" };
            let warning = Diagnostic::warning(Code::Unused, &name.span, format!("unused {what} `{}`", name.text));
            diagnostics.push(warning.help("no rule uses it"));
        }
    }
    for name in main.imports().flat_map(|(import, _)| import.names.iter().flatten()).filter(|name| should_warn(name)) {
        if matches!(names.own(MAIN, &name.text), Some(Item::Definition(id)) if !elaborator.used.contains(&id)) {
            diagnostics.push(Diagnostic::warning(Code::Unused, &name.span, format!("unused import `{}`", name.text)));
        }
    }
    for (_, definition) in &names.definitions {
        let mut seen = FxHashMap::default();
        for name in definition.parameters.iter().filter(|name| seen.insert(&name.text, ()).is_some()) {
            diagnostics.push(Diagnostic::error(
                Code::Duplicate,
                &name.span,
                format!("two parameters are named `{}`", name.text),
            ));
        }
    }
}
