//! Puts the faults of one example into words.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::count::{Counter, Fault, Subject};
use crate::base::diagnostic::Result;
use crate::data::scenes::{Scene, Vocabulary};
use crate::data::table::{Header, Row};
use crate::data::{ColumnId, Example, SortId};
use crate::dataset::records::{self, Record};
use crate::dataset::{row_labels, scene_labels};
use crate::ground::{Label, Layout, Prop, WorldVar};
use crate::lang::program::{Program, RuleId};

/// More than these would crowd a picture, or a line.
const MOST_BREACHES: usize = 6;
const MOST_LABELS: usize = 8;

/// An example that breaks a rule.
#[derive(Clone, Debug, Serialize)]
pub struct Offender {
    pub example: String,
    /// How messages refer to it.
    #[serde(skip)]
    pub description: String,
    /// How many instances it breaks, of which `breaches` has the first few.
    pub count: usize,
    pub breaches: Vec<Breach>,
    /// The cells that the rule reads.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub cells: IndexMap<String, String>,
    /// Every object of an image.
    #[serde(skip)]
    pub boxes: Vec<LabelledBox>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Breach {
    /// The value of each leading variable.
    pub binding: IndexMap<String, String>,
    /// The labels at fault, as formulas. There are none if the evidence alone is.
    pub labels: Vec<String>,
    /// The indices of the objects that take part.
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    pub objects: IndexSet<u32>,
}

#[derive(Clone, Debug)]
pub struct LabelledBox {
    /// Its class and index.
    pub name: String,
    pub edges: [f64; 4],
}

/// What the audit needs from a kind of data.
pub trait Describe: Example + Sized {
    type Vocabulary: Sync;

    const NOUN: &str;

    fn is_labelled(&self, _: &Program) -> bool {
        true
    }

    fn labels(&self, program: &Program, layout: &Layout) -> Result<Vec<Label>>;

    fn boxes(&self, _: &Self::Vocabulary) -> Vec<LabelledBox> {
        Vec::new()
    }

    /// The names of the values that follow those of the sort of categories.
    fn other_categories(&self) -> &[String] {
        &[]
    }

    /// A column's name, and what this example holds in it.
    fn cell_text(&self, _: ColumnId) -> Option<(String, String)> {
        None
    }
}

impl Describe for Scene {
    type Vocabulary = Vocabulary;

    const NOUN: &str = "image";

    fn is_labelled(&self, program: &Program) -> bool {
        scene_labels::is_labelled(program, self)
    }

    fn labels(&self, program: &Program, layout: &Layout) -> Result<Vec<Label>> {
        scene_labels::labels(program, self, layout)
    }

    fn other_categories(&self) -> &[String] {
        self.other_categories()
    }

    fn boxes(&self, vocabulary: &Vocabulary) -> Vec<LabelledBox> {
        let objects = self.objects.iter().enumerate();
        objects
            .map(|(index, it)| LabelledBox {
                name: format!("{} {index}", it.known_class().map_or("object", |class| &vocabulary.classes[class])),
                edges: it.edges,
            })
            .collect()
    }
}

impl Describe for Row {
    type Vocabulary = Arc<Header>;

    const NOUN: &str = "row";

    fn labels(&self, program: &Program, layout: &Layout) -> Result<Vec<Label>> {
        row_labels::labels(program, self, layout)
    }

    fn cell_text(&self, column: ColumnId) -> Option<(String, String)> {
        Some((self.table.header.names[column.0].to_owned(), self.text(column)?.to_owned()))
    }
}

impl Describe for Record {
    type Vocabulary = ();

    const NOUN: &str = "record";

    fn labels(&self, program: &Program, layout: &Layout) -> Result<Vec<Label>> {
        records::labels(program, self, layout)
    }

    fn other_categories(&self) -> &[String] {
        self.other_categories()
    }
}

pub fn offender<E: Describe>(
    counter: &Counter,
    id: RuleId,
    example: &E,
    vocabulary: &E::Vocabulary,
) -> Result<Offender> {
    let program = counter.program;
    let boxes = example.boxes(vocabulary);
    let subject = &Subject::new(program, example)?;
    let narrator = Narrator { program, subject, boxes: &boxes, other_categories: example.other_categories() };
    let mut count = 0;
    let mut breaches = Vec::new();
    counter.count(id, narrator.subject, &mut |fault| {
        count += 1;
        breaches.extend((count <= MOST_BREACHES).then(|| narrator.breach(id, fault)));
    })?;
    let cells = program.rules[id].cells.iter().filter_map(|&cell| example.cell_text(cell)).collect();
    Ok(Offender { example: example.id(), description: example.describe(), count, breaches, cells, boxes })
}

struct Narrator<'a> {
    program: &'a Program,
    subject: &'a Subject<'a>,
    boxes: &'a [LabelledBox],
    other_categories: &'a [String],
}

impl Narrator<'_> {
    fn breach(&self, id: RuleId, Fault { binding, prop }: Fault) -> Breach {
        let rule = &self.program.rules[id];
        let mut objects = IndexSet::new();
        let mut culprits = IndexSet::new();
        let bound = rule.formula.slots.iter().map(|&slot| {
            let variable = &rule.variables[slot];
            (variable.name.clone(), self.name(variable.sort, binding[slot.index()], &mut objects))
        });
        let binding = bound.collect();
        prop.into_iter().for_each(|prop| self.blame(prop, &mut culprits));
        let labels = culprits.into_iter().filter_map(|variable| self.label(variable, &mut objects));
        Breach { binding, labels: labels.take(MOST_LABELS).collect(), objects }
    }

    /// Negation is pushed into the atoms, so outside `<->` only a false atom can be at fault.
    fn blame(&self, prop: &Prop, culprits: &mut IndexSet<WorldVar>) {
        match prop {
            Prop::Is(variable, values) => {
                let is_false = self.subject.allowed(*variable).is_some_and(|allowed| !allowed.is_subset(values));
                culprits.extend(is_false.then_some(*variable));
            }
            Prop::AtLeast(_, items) => items.iter().for_each(|item| self.blame(item, culprits)),
            Prop::Iff(_) | Prop::Shared(..) => culprits.extend(prop.variables()),
        }
    }

    /// Such as `relation(person 0, hat 1) is wear` or `not flies`.
    fn label(&self, variable: WorldVar, objects: &mut IndexSet<u32>) -> Option<String> {
        let allowed = self.subject.allowed(variable)?;
        let layout = &self.subject.layout;
        let id = self.program.predict_ids().nth(layout.block_at(layout.values(variable).start))?;
        let predict = &self.program.predicts[id];
        let block = layout.block(id);
        let offset = variable.index() - block.first_variable;
        let row = if block.is_one_of { offset } else { offset / block.width };
        let arguments = predict.arguments.iter().zip(layout.arguments(id, row));
        let arguments: Vec<_> = arguments.map(|(&sort, value)| self.name(sort, value, objects)).collect();
        let arguments = if arguments.is_empty() { String::new() } else { format!("({})", arguments.join(", ")) };
        Some(if block.is_one_of {
            let values: Vec<_> = allowed.iter().map(|value| predict.values[value].as_str()).collect();
            format!("{}{arguments} is {}", predict.name, values.join(" / "))
        } else {
            let sign = if allowed.contains(1) { "" } else { "not " };
            format!("{sign}{}{arguments}", predict.values[offset % block.width])
        })
    }

    /// A value's name, an entity's number, or the name of an object, which then joins `objects`.
    fn name(&self, sort: SortId, value: u32, objects: &mut IndexSet<u32>) -> String {
        let sort = &self.program.sorts[sort];
        if !sort.is_entity() {
            let name = sort.names().iter().chain(self.other_categories).nth(value as usize);
            return name.map_or_else(|| value.to_string(), String::clone);
        }
        let Some(object) = self.boxes.get(value as usize) else { return value.to_string() };
        objects.insert(value);
        object.name.clone()
    }
}
