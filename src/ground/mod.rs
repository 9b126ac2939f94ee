//! From a program and an example to instances with the evidence folded in, and on to parts.

mod evaluate;
mod evidence;
mod interval;
mod join;
mod layout;
mod names;
mod needs;
mod parts;
mod prop;
mod shared;
mod source;
mod terms;

use std::collections::BTreeSet;

use evaluate::{Evaluator, MAX_ATOMS, MAX_BINDINGS};
pub use evidence::Evidence;
use join::Join;
pub use join::deciders;
pub use layout::{Block, Layout, UncertainFact};
pub use names::{VariableName, variable_names};
use needs::Needs;
pub use parts::{
    Constraint, Cost, Occurrence, Part, constraints, independent, occurrence, occurrence_for_learning, pieces,
};
pub use prop::{Prop, WorldVar, refine};
use rustc_hash::FxHashMap;
pub use shared::Shared;

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::values::ValueSet;
use crate::data::{ColumnId, Example, SortId};
use crate::lang::program::{Formula, Program, Rule, RuleId, Term, Variable};

/// A variable and its true value. A variable with several annotations has several labels.
pub type Label = (WorldVar, u32);

/// One binding of a rule's leading `forall`s whose truth depends on the world.
#[derive(Clone, Debug)]
pub struct Instance {
    pub rule: RuleId,
    pub prop: Prop,
}

/// The first binding under which a rule is false in every world.
#[derive(Clone, Debug)]
pub struct Refutation {
    pub rule: RuleId,
    /// The value of each slot.
    pub binding: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Grounding {
    pub layout: Layout,
    pub instances: Vec<Instance>,
    pub refutations: Vec<Refutation>,
}

impl Grounding {
    /// The instances that every choice among the labels breaks. A label is a variable and a value.
    pub fn broken_by_labels<'a>(&'a self, labels: &[Label]) -> impl Iterator<Item = &'a Instance> + use<'a> {
        let mut allowed: Vec<Option<ValueSet>> = vec![None; self.layout.variable_count()];
        for &(variable, value) in labels {
            allowed[variable.index()]
                .get_or_insert_with(|| ValueSet::of(self.layout.values(variable).len(), []))
                .insert(value as usize);
        }
        self.instances
            .iter()
            .filter(move |instance| !instance.prop.can_hold(&|variable| allowed[variable.index()].as_ref()))
    }

    /// The rule of each instance that `world` breaks.
    pub fn broken<'a>(&'a self, world: &'a [u32]) -> impl Iterator<Item = RuleId> + 'a {
        let value = |variable: WorldVar| world[variable.index()] as usize;
        self.instances.iter().filter(move |instance| !instance.prop.holds(&value)).map(|instance| instance.rule)
    }
}

/// A program's rules with their joins planned, ready for any number of examples.
pub struct Grounder<'p> {
    pub program: &'p Program,
    rules: &'p [Rule],
    joins: Vec<Vec<Join<'p>>>,
    /// For each rule, whether it has a term that can be missing though no cell is empty.
    has_steps: Vec<bool>,
    needs: Needs,
    /// The columns that a grounding or a layout depends on.
    columns: Vec<ColumnId>,
}

impl<'p> Grounder<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self::of_rules(program, &program.rules)
    }

    /// Grounds `rules` in place of the program's own. A [`RuleId`] then indexes `rules`.
    pub fn of_rules(program: &'p Program, rules: &'p [Rule]) -> Self {
        let has_steps =
            |rule: &Rule| rule.formula.body.reads().partial.iter().any(|term| !matches!(term, Term::Fact(_)));
        let readers = rules.iter().chain(program.conditions());
        // The program's own rules decide which uncertain facts are variables.
        let readers = readers.chain(program.rules.iter().filter(|_| program.is_about_records()));
        let columns: BTreeSet<_> = readers
            .flat_map(|rule| if program.is_about_records() { &rule.columns } else { &rule.cells })
            .copied()
            .collect();
        Self {
            program,
            rules,
            has_steps: rules.iter().map(has_steps).collect(),
            columns: columns.into_iter().collect(),
            joins: rules.iter().map(|rule| join::plan(program, rule)).collect(),
            needs: Needs::new(program, rules),
        }
    }

    /// A key that two examples share only if they have the same grounding and layout. Scenes have none.
    pub fn shape(&self, example: &dyn Example) -> Option<Vec<u64>> {
        if example.has_only_cells() {
            return Some(self.columns.iter().map(|&cell| example.fact(cell, &[]).to_bits()).collect());
        }
        if !self.program.is_about_records() {
            return None;
        }
        let entities =
            (0..self.program.sorts.len()).map(SortId::new).filter(|&sort| self.program.sorts[sort].is_entity());
        let mut key = entities.map(|sort| example.entity_count(sort) as u64).collect();
        for &column in &self.columns {
            example.cells(column)?.append_to(&mut key);
        }
        Some(key)
    }

    /// For each example, the index of the first that no rule can tell from it, and whose grounding
    /// therefore serves for both.
    pub fn representatives<'a>(&self, examples: impl Iterator<Item = &'a dyn Example>) -> Vec<usize> {
        let mut firsts = FxHashMap::default();
        let first = |(index, example)| self.shape(example).map_or(index, |key| *firsts.entry(key).or_insert(index));
        examples.enumerate().map(first).collect()
    }

    pub fn ground(&self, example: &dyn Example) -> Result<Grounding> {
        self.ground_only(example, |_| true)
    }

    pub fn ground_only(&self, example: &dyn Example, is_wanted: impl Fn(RuleId) -> bool) -> Result<Grounding> {
        let layout = Layout::new(self.program, example)?;
        let mut instances = Vec::new();
        let mut refutations = Vec::<Refutation>::new();
        for id in self.needs.met_by(example).map(RuleId::new).filter(|&id| is_wanted(id)) {
            let rule = &self.rules[id.index()];
            let mut evaluator = self.evaluator(id, example, &layout);
            evaluator.for_each_binding(&rule.formula, &mut |evaluator| {
                let atoms = evaluator.atoms;
                let prop = evaluator.formula(&rule.formula.body);
                // A weighted instance that no world satisfies is dropped however it is written, or Z would
                // depend on the wording. A hard one is found later, as a contradiction.
                let is_hopeless = !rule.is_hard() && !matches!(prop, Prop::Is(..)) && !prop.can_hold(&|_| None);
                match prop.value().or(is_hopeless.then_some(false)) {
                    None => instances.push(Instance { rule: id, prop }),
                    Some(holds) => {
                        evaluator.atoms = atoms;
                        if !holds && refutations.last().is_none_or(|last| last.rule != id) {
                            refutations.push(Refutation { rule: id, binding: evaluator.binding.to_vec() });
                        }
                    }
                }
                true
            });
            if evaluator.is_exhausted() {
                return Err(self.too_large(rule, example).into());
            }
        }
        Ok(Grounding { layout, instances, refutations })
    }

    /// Calls `visit` with each binding of rule `id` that grounding would examine, and with what the evidence leaves
    /// of `formulas` under it. They may use the rule's leading variables and its quantifiers.
    pub fn visit<const N: usize>(
        &self,
        id: RuleId,
        (example, layout): (&dyn Example, &Layout),
        formulas: [&Formula; N],
        mut visit: impl FnMut(&[u32], [Prop; N]),
    ) -> Result<()> {
        let rule = &self.rules[id.index()];
        let mut evaluator = self.evaluator(id, example, layout);
        evaluator.for_each_binding(&rule.formula, &mut |evaluator| {
            evaluator.atoms = 0;
            let props = formulas.map(|formula| evaluator.formula(formula));
            visit(&evaluator.binding, props);
            !evaluator.is_exhausted()
        });
        if evaluator.is_exhausted() { Err(self.too_large(rule, example).into()) } else { Ok(()) }
    }

    fn evaluator<'a>(&'a self, id: RuleId, example: &'a dyn Example, layout: &'a Layout) -> Evaluator<'a> {
        let rule = &self.rules[id.index()];
        let joins = &self.joins[id.index()];
        let has_gaps = self.has_steps[id.index()] || rule.reads_empty_cell(example);
        Evaluator::new(self.program, example, layout, &rule.variables, joins, has_gaps)
    }

    /// How many bindings all the rule's variables have together, before any is ruled out.
    pub fn combinations(&self, rule: &Rule, example: &dyn Example) -> f64 {
        rule.variables.iter().map(|variable| self.program.range(variable.sort, example) as f64).product()
    }

    fn too_large(&self, rule: &Rule, example: &dyn Example) -> Diagnostic {
        let message = format!("the rule `{}` is too large to ground in {}", rule.name, example.describe());
        Diagnostic::error(Code::Limit, &rule.span, message)
            .label(&rule.span, format!("its variables have about {:.0e} combinations", self.combinations(rule, example)))
            .help(format!(
                "use fewer variables, or restrict them with `in`; for one example a rule may visit {MAX_BINDINGS} bindings and keep {MAX_ATOMS} atoms"
            ))
    }
}

/// Whether a formula that reads only evidence about two entities, in slots 0 and 1, holds.
pub fn pair_tester<'a>(
    program: &'a Program,
    example: &'a dyn Example,
    layout: &'a Layout,
) -> impl FnMut(&Formula, [u32; 2]) -> bool + 'a {
    const UNNAMED: Variable = Variable { name: String::new(), sort: SortId(0) };
    static PAIR: [Variable; 2] = [UNNAMED; 2];
    let mut evaluator = Evaluator::new(program, example, layout, &PAIR, &[], false);
    move |formula, pair| {
        evaluator.binding.copy_from_slice(&pair);
        evaluator.formula(formula).value() == Some(true)
    }
}
