//! Reads records for one program, from values in memory or from JSON Lines.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::columns::{self, ColumnReader};
use super::counts::Counter;
use super::keys::{Domain, missing_key, wrong};
use super::{Checked, Origin, Record, labels, lines, scores};
use crate::base::diagnostic::{Place, Result, counted};
use crate::base::parallel::first_error;
use crate::data::scores::Scores;
use crate::data::{Column, ColumnId, ColumnKind, Facts, Naming, SortId, json};
use crate::lang::program::{Predict, Program, Rule, Terms};

pub struct RecordReader<'p> {
    program: &'p Program,
    givens: Vec<Given<'p>>,
    /// The entities that must be counted.
    needed: Vec<SortId>,
}

struct Given<'p> {
    id: ColumnId,
    column: &'p Column,
    reader: Option<ReadBy<'p>>,
}

/// What needs a key.
#[derive(Clone, Copy)]
enum ReadBy<'p> {
    Where(&'p str),
    Rule(&'p str),
    Model,
}

impl<'p> RecordReader<'p> {
    /// A key must be there, and is looked into, only if a rule or a `where` reads it.
    pub fn new(program: &'p Program) -> Self {
        let declared = program.columns.iter().enumerate().filter(|(_, column)| column.naming == Naming::Exact);
        let given = |(index, column): (usize, &'p Column)| {
            let parts = program.with_edges(ColumnId::new(index));
            let reads = |rule: &&Rule| rule.columns.iter().any(|read| parts.contains(read));
            let condition = program.conditions().find(reads).map(|condition| ReadBy::Where(&condition.name));
            let reader = condition.or_else(|| program.rules.iter().find(reads).map(|rule| ReadBy::Rule(&rule.name)));
            Given { id: ColumnId::new(index), column, reader }
        };
        let mut reader = Self { program, givens: declared.map(given).collect(), needed: Vec::new() };
        reader.find_needed();
        reader
    }

    /// Also requires and checks the keys that the program's model reads.
    pub fn with_model_inputs(mut self) -> Self {
        let inputs = self.program.settings.record_model().into_iter().flat_map(|model| model.inputs.iter().flatten());
        for (name, _) in inputs {
            for given in self.givens.iter_mut().filter(|given| given.column.name == *name) {
                given.reader.get_or_insert(ReadBy::Model);
            }
        }
        self.find_needed();
        self
    }

    fn find_needed(&mut self) {
        let program = self.program;
        let mut sorts: Vec<_> = program.predicts.iter().flat_map(|predict| predict.arguments.iter().copied()).collect();
        for rule in program.rules.iter().chain(program.conditions()) {
            let slots = rule.quantifiers().into_iter().flat_map(|(quantified, ..)| &quantified.slots);
            sorts.extend(slots.map(|&slot| rule.variables[slot].sort));
        }
        for Given { column, .. } in self.givens.iter().filter(|given| given.reader.is_some()) {
            sorts.extend(&column.arguments);
            if let ColumnKind::Value(sort) | ColumnKind::AnyOf(sort) = column.kind {
                sorts.push(sort);
            }
        }
        sorts.sort_unstable();
        sorts.dedup();
        self.needed = sorts;
    }

    /// `number` is its place among the records, which names it unless it has an id.
    pub fn record(&self, record: &Value, number: usize) -> Result<Record> {
        self.record_with_counts(record, number, &[])
    }

    /// For a caller that knows how many entities some sorts have.
    pub fn record_with_counts(&self, record: &Value, number: usize, counts: &[(SortId, usize)]) -> Result<Record> {
        let origin = Origin { id: record["id"].clone(), number, line: None };
        let keys = record.as_object().ok_or_else(|| origin.error(format!("it {}", wrong(record, "an object"))))?;
        let scores = Scores::deserialize(&record["scores"]).map_err(|error| origin.error(error.to_string()))?;
        self.assemble(keys, scores, counts, origin)
    }

    /// Reads JSON Lines, which may be packed as `.gz`. Blank lines are passed over.
    pub fn file(&self, path: &Path) -> Result<Vec<Record>> {
        let text = json::text(path)?;
        let filled = text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty());
        let filled: Vec<_> = filled.enumerate().collect();
        let shared: Arc<Path> = path.into();
        first_error(&filled, |&(number, (text, line))| {
            let parsed = lines::parse(text, &|key| self.program.declares_key(key)).map_err(|error| {
                let mut problem = json::explain(path, Some(&format!("line {line}")), &error);
                problem.place = Place::in_file(path, line, error.column().max(1));
                if error.is_eof() {
                    problem.help("each record must be one JSON object, whole on one line")
                } else {
                    problem
                }
            })?;
            let id = parsed.keys.get("id").cloned().unwrap_or_default();
            self.assemble(&parsed.keys, parsed.scores, &[], Origin { id, number, line: Some((shared.clone(), line)) })
        })
    }

    fn assemble(
        &self,
        keys: &Map<String, Value>,
        scores: Scores,
        counts: &[(SortId, usize)],
        origin: Origin,
    ) -> Result<Record> {
        let read = self
            .require_keys(keys)
            .and_then(|()| self.count(keys, &scores, counts))
            .and_then(|counts| self.facts(keys, counts));
        let (facts, other_categories) = read.map_err(|cause| origin.error(cause))?;
        let labels = self.program.predicts.iter().map(|it| keys.get(&it.name).cloned().unwrap_or_default()).collect();
        Ok(Record { origin, facts, other_categories, labels, scores })
    }

    fn require_keys(&self, keys: &Map<String, Value>) -> Checked<()> {
        for Given { column: Column { name, .. }, reader, .. } in &self.givens {
            let reader = match reader.filter(|_| !keys.contains_key(name)) {
                None => continue,
                Some(ReadBy::Where(predict)) => format!("the `where` of `{predict}`"),
                Some(ReadBy::Rule(rule)) => format!("the rule `{rule}`"),
                Some(ReadBy::Model) => "the model".to_owned(),
            };
            return Err(missing_key(name, &reader, keys.keys().filter(|key| !self.program.declares_key(key))));
        }
        Ok(())
    }

    fn count(&self, keys: &Map<String, Value>, scores: &Scores, given: &[(SortId, usize)]) -> Checked<Vec<usize>> {
        let mut counter = Counter::new(&self.program.sorts);
        given.iter().try_for_each(|&(sort, count)| counter.note(sort, count, None))?;
        counter.note_entity_keys(keys)?;
        for Given { column, .. } in &self.givens {
            keys.get(&column.name).map_or(Ok(()), |written| counter.note_evidence(columns::key(column), written))?;
        }
        let dense = self.program.predicts.iter().filter(|predict| predict.terms == Terms::All);
        let scored = dense.filter_map(|predict| Some((predict, scores.get(&predict.name)?)));
        // One `predict` may settle a sort that another needs.
        for (predict, nested) in scored.clone().chain(scored.clone()) {
            if predict.arguments.iter().any(|&sort| counter.lacks(sort)) {
                counter.note_scores(predict, nested);
            }
        }
        for predict in &self.program.predicts {
            counter.note_labels(labels::key(predict), keys.get(&predict.name).unwrap_or(&Value::Null));
        }
        let uncounted = |(predict, _): &(&Predict, _)| predict.arguments.iter().any(|&sort| counter.lacks(sort));
        let unhelpful = scored.clone().find(uncounted);
        let counts = counter.finish(&self.needed).map_err(|cause| match unhelpful {
            Some((predict, _)) => {
                format!(
                    "{cause}, or nest the scores of `{}`, which need {} for each term",
                    predict.name,
                    counted(predict.values.len(), "number")
                )
            }
            None => cause,
        })?;
        for (predict, nested) in scored {
            let shape: Vec<_> = predict.arguments.iter().map(|sort| counts[sort.index()]).collect();
            scores::check(predict, nested, shape.iter().copied().fold(1, usize::saturating_mul), Some(&shape))?;
        }
        Ok(counts)
    }

    /// Also gives the values of categories that the program does not name.
    fn facts(&self, keys: &Map<String, Value>, counts: Vec<usize>) -> Checked<(Facts, Vec<String>)> {
        let sorts = &self.program.sorts;
        let new_reader = || ColumnReader::new(Domain { sorts, counts: &counts });
        let mut reader = new_reader();
        let mut columns = vec![None; self.program.columns.len()];
        for given in &self.givens {
            let Some(role) = given.reader else { continue };
            let written = &keys[&given.column.name];
            if let ReadBy::Model = role {
                new_reader().read(given.column, written, false)?;
                continue;
            }
            let read = reader.read(given.column, written, matches!(role, ReadBy::Where(_)))?;
            columns[given.id.index()..].iter_mut().zip(read).for_each(|(place, cells)| *place = Some(cells));
        }
        Ok(reader.finish(columns))
    }
}
