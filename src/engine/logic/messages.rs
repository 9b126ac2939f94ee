//! What the checks of logic tell the user.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::Signs;
use crate::base::diagnostic::{Code, Diagnostic, counted, listed};
use crate::data::Example;
use crate::ground::Grounder;
use crate::lang::program::{Program, Rule, RuleId};

/// `others` is the number of further examples with the same conflict.
pub fn contradiction(grounder: &Grounder, rules: &[RuleId], example: &dyn Example, others: usize) -> Diagnostic {
    let program = grounder.program;
    let names = listed(rules.iter().map(|&rule| &program.rules[rule].name), "and");
    let also = if others == 0 { String::new() } else { format!(" and {}", counted(others, "other")) };
    let place =
        if program.settings.data.is_some() { format!(" in {}{also}", example.describe()) } else { String::new() };
    let own = rules.iter().map(|&rule| &program.rules[rule].span).rfind(|span| !span.source.is_standard());
    let span = own.unwrap_or(&program.rules[rules[0]].span);
    let &[only] = rules else {
        let error = Diagnostic::error(
            Code::Contradiction,
            span,
            format!("the hard rules {names} contradict each other{place}"),
        )
        .help("without any one of them the rest can hold; change one, or give it a weight");
        return rules
            .iter()
            .fold(error, |error, &rule| error.label(&program.rules[rule].span, "part of the contradiction"));
    };
    let mut error = Diagnostic::error(Code::Contradiction, span, format!("the hard rule {names} cannot hold{place}"))
        .help("no prediction could keep it; change it, or give it a weight");
    let (rule, grounding) = (&program.rules[only], grounder.ground_only(example, |rule| rule == only));
    if let Some(refutation) =
        grounding.iter().flat_map(|grounding| &grounding.refutations).next().filter(|_| !rule.formula.slots.is_empty())
    {
        let binding = rule.formula.slots.iter().map(|&slot| {
            let variable = &rule.variables[slot];
            let value = refutation.binding[slot.index()];
            let sort = &program.sorts[variable.sort];
            let shown = sort
                .names()
                .get(value as usize)
                .map_or_else(|| format!("{} {value}", sort.name.to_lowercase()), String::clone);
            format!("`{}` is {shown}", variable.name)
        });
        error = error.label(span, format!("it is false when {}", binding.collect::<Vec<_>>().join(" and ")));
    }
    error
}

/// For hard rules that the solver could neither satisfy nor refute.
pub(super) fn undecided(program: &Program, ids: &BTreeSet<RuleId>) -> Diagnostic {
    let rules: Vec<_> = ids.iter().map(|&id| &program.rules[id]).collect();
    let names = listed(rules.iter().map(|rule| &rule.name), "and");
    let shown = rules.iter().rfind(|rule| !rule.span.source.is_standard()).unwrap_or(&rules[0]);
    let subject = if rules.len() == 1 { "rule" } else { "rules" };
    Diagnostic::warning(
        Code::Limit,
        &shown.span,
        format!("could not decide whether the hard {subject} {names} can hold"),
    )
    .label(&shown.span, "the solver reached its limit with neither a solution nor a contradiction")
    .help("try the rules on smaller sorts, or give them weights")
}

/// Says why no world breaks a rule.
pub(super) fn idle_rule(program: &Program, rule: &Rule, signs: &Signs, can_fire: bool) -> Diagnostic {
    let scope = if program.settings.data.is_some() { " in this data" } else { "" };
    let warning = |code, says: &str, why: String| {
        Diagnostic::warning(code, &rule.span, format!("the rule `{}` {says}", rule.name)).label(&rule.span, why)
    };
    if signs.is_refuted.load(Relaxed) {
        return warning(
            Code::NoEffect,
            "has no effect",
            format!("it is sometimes false{scope}, but no prediction can change that"),
        );
    }
    if !can_fire {
        return warning(Code::NeverFires, "never fires", format!("nothing{scope} can meet its condition"));
    }
    let why = if signs.has_instances.load(Relaxed) {
        "the hard rules already imply it"
    } else {
        "it holds whatever is predicted"
    };
    warning(Code::NeverBroken, "can never be broken", format!("{why}{scope}"))
}
