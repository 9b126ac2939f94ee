//! `lensrc compile --show`: what the rules have become on one example, after grounding and after cutting into parts.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::chosen_example;
use crate::base::diagnostic::Result;
use crate::base::progress::Progress;
use crate::base::values::ValueSet;
use crate::compile::Budget;
use crate::engine::{Route, exact_circuit};
use crate::ground::{
    Constraint, Grounder, Part, Prop, Shared, VariableName, WorldVar, constraints, independent, occurrence,
    variable_names,
};
use crate::project::{Project, Request};

/// A rule under one binding of its leading variables, with the evidence folded in.
#[derive(Serialize)]
pub struct ShownInstance {
    pub rule: String,
    pub binding: IndexMap<String, String>,
    pub formula: String,
}

#[derive(Serialize)]
pub struct ShownPart {
    pub terms: Vec<String>,
    /// How many constraints each rule gives it.
    pub rules: IndexMap<String, usize>,
    /// Parts of one form have the same number, counted from 1, and are compiled once.
    pub form: usize,
    /// `None` if it exceeds the budget.
    pub circuit: Option<ShownCircuit>,
}

#[derive(Clone, Copy, Serialize)]
pub struct ShownCircuit {
    pub route: Route,
    pub edges: usize,
}

/// Those that the evidence alone makes true are left out.
pub fn instances(request: &Request, example: Option<&str>, progress: &dyn Progress) -> Result<Vec<ShownInstance>> {
    let project = Project::open_without_logic(request)?;
    let example = chosen_example::choose(&project, example, &request.rules, |_| true)?;
    progress.warn(&project.warnings);
    let program = &project.program;
    let grounder = Grounder::new(program);
    let layout = grounder.ground(example)?.layout;
    let names = variable_names(program, &layout);
    let mut shown = Vec::new();
    for (id, rule) in program.rule_ids().zip(&program.rules) {
        grounder.visit(id, (example, &layout), [&rule.formula.body], |values, [prop]| {
            let binding = rule.formula.slots.iter().map(|&slot| {
                let variable = &rule.variables[slot];
                (variable.name.clone(), program.sorts[variable.sort].value_name(values[slot.index()]))
            });
            if prop.value() != Some(true) {
                let formula = Writer { names: &names, shared: IndexSet::new() }.with_definitions(&prop);
                shown.push(ShownInstance { rule: rule.name.clone(), binding: binding.collect(), formula });
            }
        })?;
    }
    Ok(shown)
}

/// Each is compiled as training and prediction would compile it.
pub fn parts(request: &Request, example: Option<&str>, progress: &dyn Progress) -> Result<Vec<ShownPart>> {
    let project = Project::open_without_logic(request)?;
    let example = chosen_example::choose(&project, example, &request.rules, |_| true)?;
    progress.warn(&project.warnings);
    let program = &project.program;
    let grounding = Grounder::new(program).ground(example)?;
    let names = variable_names(program, &grounding.layout);
    let budget = Budget::of(program.settings.train.compile_seconds, program.settings.train.compile_megabytes);
    let compile = |part: &Part| {
        let (route, circuit) = exact_circuit(part, budget).ok()?;
        Some(ShownCircuit { route, edges: circuit.edge_count() })
    };
    let mut circuits = IndexMap::new();
    let show = |group: Vec<Constraint>| {
        let found = occurrence(&group);
        let mut variables: Vec<_> = found.variables.iter().map(|(variable, _)| variable.index()).collect();
        variables.sort_unstable();
        let mut rules = IndexMap::new();
        group.iter().for_each(|it| *rules.entry(program.rules[it.rule].name.clone()).or_default() += 1);
        let known = circuits.entry(found.part);
        ShownPart {
            terms: variables.into_iter().map(|variable| names[variable].text.clone()).collect(),
            rules,
            form: known.index() + 1,
            circuit: *known.or_insert_with_key(compile),
        }
    };
    let groups = independent(constraints(program, &grounding.instances), grounding.layout.variable_count());
    Ok(groups.into_iter().map(show).collect())
}

/// Writes a formula much as a rule would say it.
struct Writer<'a> {
    names: &'a [VariableName<'a>],
    /// Each is written once, and called `@1`, `@2` and so on elsewhere.
    shared: IndexSet<&'a Shared>,
}

impl<'a> Writer<'a> {
    fn with_definitions(mut self, prop: &'a Prop) -> String {
        let mut text = self.formula(prop);
        let mut defined = 0;
        while let Some(&shared) = self.shared.get_index(defined) {
            defined += 1;
            text += &format!("; @{defined} = {}", self.formula(shared.prop()));
        }
        text
    }

    fn formula(&mut self, prop: &'a Prop) -> String {
        match prop {
            _ if let Some(value) = prop.value() => value.to_string(),
            Prop::Is(variable, values) => self.atom(*variable, values),
            Prop::AtLeast(1, items) => self.joined(items, " or "),
            Prop::AtLeast(wanted, items) if *wanted == items.len() => self.joined(items, " and "),
            Prop::AtLeast(wanted, items) => format!("count({}) >= {wanted}", self.joined(items, ", ")),
            Prop::Iff(sides) => self.joined(&sides[..], " <-> "),
            Prop::Shared(shared, sign) => signed(&format!("@{}", self.shared.insert_full(shared).0 + 1), *sign),
        }
    }

    fn joined(&mut self, operands: &'a [Prop], separator: &str) -> String {
        let operand = |operand: &'a Prop| match operand {
            Prop::Is(..) | Prop::Shared(..) => self.formula(operand),
            Prop::AtLeast(..) | Prop::Iff(_) => format!("({})", self.formula(operand)),
        };
        operands.iter().map(operand).collect::<Vec<_>>().join(separator)
    }

    fn atom(&self, variable: WorldVar, values: &ValueSet) -> String {
        let name = &self.names[variable.index()];
        let Some(value_names) = name.values else { return signed(&name.text, values.contains(1)) };
        let is_positive = 2 * values.len() <= values.size();
        let fewer = if is_positive { values.clone() } else { values.clone().complement() };
        let listed: Vec<_> = fewer.iter().map(|value| value_names[value].as_str()).collect();
        let test = match listed[..] {
            [only] => format!("{} is {only}", name.text),
            _ => format!("{} in {{{}}}", name.text, listed.join(", ")),
        };
        signed(&test, is_positive)
    }
}

fn signed(text: &str, sign: bool) -> String {
    if sign { text.to_owned() } else { format!("not {text}") }
}
