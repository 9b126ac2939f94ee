//! Counts the instances of one rule in one example: those whose condition the labels meet, and those that they break.

use serde::Serialize;

use super::describe::Describe;
use crate::base::diagnostic::Result;
use crate::base::values::ValueSet;
use crate::data::Example;
use crate::engine::logic::broken_where_it_fires;
use crate::ground::{Grounder, Label, Layout, Prop, WorldVar};
use crate::lang::program::{Formula, LabelSource, Predicted, Program, Quantified, Rule, RuleId, Slot, Term};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    pub applies: usize,
    pub broken: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// As in training, a pair with several annotations counts only where every choice among them does.
    #[serde(flatten)]
    pub instances: Share,
    /// For a rule about one pair: each annotation on its own, repeats included.
    pub annotations: Option<Share>,
    /// Instances that no prediction could keep. They are in no other count.
    pub false_on_evidence: usize,
    /// Instances that an empty cell leaves undecided.
    pub skipped: usize,
}

impl Share {
    fn add(&mut self, other: Self) {
        self.applies += other.applies;
        self.broken += other.broken;
    }
}

impl Counts {
    pub(super) fn add(&mut self, other: Self) {
        self.instances.add(other.instances);
        other.annotations.into_iter().for_each(|share| self.annotations.get_or_insert_default().add(share));
        self.false_on_evidence += other.false_on_evidence;
        self.skipped += other.skipped;
    }

    /// What examples are ranked by.
    pub(super) fn faults(&self) -> usize {
        self.annotations.unwrap_or(self.instances).broken + self.false_on_evidence
    }
}

/// An example with its labels.
pub struct Subject<'a> {
    pub example: &'a dyn Example,
    pub layout: Layout,
    /// Sorted, with repeats.
    labels: Vec<Label>,
    /// The labelled values of each variable.
    allowed: Vec<Option<ValueSet>>,
}

impl<'a> Subject<'a> {
    pub fn new(program: &Program, example: &'a impl Describe) -> Result<Self> {
        let layout = Layout::new(program, example)?;
        let mut labels = example.labels(program, &layout)?;
        labels.sort_unstable();
        let mut allowed = vec![None; layout.variable_count()];
        for run in labels.chunk_by(|left, right| left.0 == right.0) {
            let variable = run[0].0;
            let values = run.iter().map(|&(_, value)| value as usize);
            allowed[variable.index()] = Some(ValueSet::of(layout.values(variable).len(), values));
        }
        Ok(Self { example, layout, labels, allowed })
    }

    pub fn allowed(&self, variable: WorldVar) -> Option<&ValueSet> {
        self.allowed[variable.index()].as_ref()
    }

    fn breaks(&self, prop: &Prop) -> bool {
        !prop.can_hold(&|variable| self.allowed(variable))
    }

    /// Whether `prop` is broken once `label` is the only one of its variable.
    fn breaks_with(&self, (chosen, value): Label, prop: &Prop) -> bool {
        let only = ValueSet::of(self.layout.values(chosen).len(), [value as usize]);
        !prop.can_hold(&|variable| if variable == chosen { Some(&only) } else { self.allowed(variable) })
    }

    fn labels_of(&self, variable: WorldVar) -> impl Iterator<Item = Label> {
        let start = self.labels.partition_point(|label| label.0 < variable);
        self.labels[start..].iter().copied().take_while(move |label| label.0 == variable)
    }
}

/// An instance that the labels, one annotation or the evidence makes false.
pub struct Fault<'a> {
    pub binding: &'a [u32],
    /// `None` if the evidence is the cause.
    pub prop: Option<&'a Prop>,
}

/// Grounding skips the bindings under which evidence keeps a rule. These rules' joins reach them.
pub struct StandIns {
    firing: Vec<Rule>,
    always_false: Vec<Rule>,
}

impl StandIns {
    pub fn new(program: &Program) -> Self {
        let always_false = |rule: &Rule| Rule {
            formula: Quantified { body: Formula::Constant(false), ..rule.formula.clone() },
            ..rule.clone()
        };
        Self {
            firing: program.rules.iter().map(|rule| broken_where_it_fires(program, rule)).collect(),
            always_false: program.rules.iter().map(always_false).collect(),
        }
    }
}

pub struct Counter<'p> {
    pub program: &'p Program,
    stand_ins: &'p StandIns,
    firing: Grounder<'p>,
    every_binding: Grounder<'p>,
    /// For each rule, its term if it is about one annotated pair.
    pairs: Vec<Option<(&'p Predicted, [Slot; 2])>>,
}

impl<'p> Counter<'p> {
    pub fn new(program: &'p Program, stand_ins: &'p StandIns) -> Self {
        Self {
            program,
            stand_ins,
            firing: Grounder::of_rules(program, &stand_ins.firing),
            every_binding: Grounder::of_rules(program, &stand_ins.always_false),
            pairs: program.rules.iter().map(|rule| only_pair(program, rule)).collect(),
        }
    }

    pub fn count(&self, id: RuleId, subject: &Subject, report: &mut dyn FnMut(Fault)) -> Result<Counts> {
        let rule = &self.program.rules[id];
        let place = (subject.example, &subject.layout);
        let pair = self.pairs[id.index()];
        let mut counts = Counts { annotations: pair.map(|_| Share::default()), ..Counts::default() };
        let mut examine = |binding: &[u32], unmet: Prop, prop: Prop, may_be_unknown: bool| {
            if unmet.value() == Some(true) && !may_be_unknown {
                return;
            }
            let is_broken = subject.breaks(&prop);
            if is_broken && !prop.can_hold(&|_| None) {
                counts.false_on_evidence += 1;
                return report(Fault { binding, prop: None });
            }
            if !is_broken && (may_be_unknown || is_undecided(subject, &prop)) {
                counts.skipped += 1;
                return;
            }
            let applies = is_broken || subject.breaks(&unmet);
            counts.instances.add(Share { applies: applies.into(), broken: is_broken.into() });
            let mut annotations = Share::default();
            for label in pair.into_iter().flat_map(|pair| self.annotations(subject, pair, binding)) {
                let [applies, broken] = [&unmet, &prop].map(|prop| subject.breaks_with(label, prop).into());
                annotations.add(Share { applies, broken });
            }
            counts.annotations.iter_mut().for_each(|total| total.add(annotations));
            if is_broken || annotations.broken > 0 {
                report(Fault { binding, prop: Some(&prop) });
            }
        };
        let firing = &self.stand_ins.firing[id].formula.body;
        if rule.reads_empty_cell(subject.example) {
            let formulas = [firing, &rule.formula.body, &rule.formula.body.clone().negated()];
            // A record may be a large graph, whose every pair cannot be visited.
            let grounder = if self.program.is_about_records() { &self.firing } else { &self.every_binding };
            grounder.visit(id, place, formulas, |binding, [unmet, prop, not_true]| {
                let may_be_unknown = not_true != prop.clone().negated() && !subject.breaks(&not_true);
                examine(binding, unmet, prop, may_be_unknown)
            })?;
        } else {
            let formulas = [firing, &rule.formula.body];
            self.firing.visit(id, place, formulas, |binding, [unmet, prop]| examine(binding, unmet, prop, false))?;
        }
        Ok(counts)
    }

    fn annotations(
        &self,
        subject: &Subject,
        (term, slots): (&Predicted, [Slot; 2]),
        binding: &[u32],
    ) -> impl Iterator<Item = Label> {
        let row = subject.layout.row(term.predict, &slots.map(|slot| binding[slot.index()]));
        let variable = row.map(|row| subject.layout.block(term.predict).variable(row, 0));
        let none = self.program.predicts[term.predict].none();
        let labels = variable.into_iter().flat_map(|variable| subject.labels_of(variable));
        labels.filter(move |&(_, value)| Some(value as usize) != none)
    }
}

/// Whether an instance that the labels leave unbroken reads a term without one, and could yet be broken.
fn is_undecided(subject: &Subject, prop: &Prop) -> bool {
    let predicted = subject.layout.variable_count() - subject.layout.uncertain().len();
    let mut reads_a_gap = false;
    prop.for_each_atom(&mut |it, _| reads_a_gap |= it.index() < predicted && subject.allowed(it).is_none());
    reads_a_gap && !subject.breaks(&prop.clone().negated())
}

/// The term of a rule such as `forall a, b: wear(a, b) -> touches(a, b)`, which has one instance for each pair.
fn only_pair<'p>(program: &Program, rule: &'p Rule) -> Option<(&'p Predicted, [Slot; 2])> {
    let terms = rule.formula.body.predicted();
    let term = *terms.first().filter(|first| terms.iter().all(|term| term == *first))?;
    let [Term::Variable(subject), Term::Variable(object)] = term.arguments[..] else { return None };
    let predict = &program.predicts[term.predict];
    let is_annotated = predict.is_one_of() && matches!(predict.labels, LabelSource::Annotations);
    let slots = &rule.formula.slots;
    (is_annotated && (*slots == [subject, object] || *slots == [object, subject])).then_some((term, [subject, object]))
}
