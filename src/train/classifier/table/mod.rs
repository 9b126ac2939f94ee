//! What training and prediction do that is particular to tables.

mod features;
mod metrics;

use std::sync::Arc;

use features::Feature;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::task::Task;
use super::training::model_span;
use super::view::{Tally, View};
use crate::base::diagnostic::{Code, Diagnostic, Result, listed};
use crate::base::progress::Progress;
use crate::data::table::{self, Format, Header, Row};
use crate::data::{ColumnId, Schema};
use crate::dataset::table_inputs::{self, InputColumns};
use crate::dataset::{Data, Dataset, row_labels};
use crate::engine::Beliefs;
use crate::ground::{Label, Layout};
use crate::lang::program::Program;
use crate::lang::settings::MlpModel;
use crate::nn::{Architecture, Device, Inputs, Sample};
use crate::project::Project;
use crate::train::InputFile;
use crate::train::predictor::format_named;

#[derive(Serialize, Deserialize)]
pub struct TableTask {
    header: Header,
    features: Vec<Feature>,
    /// The logits of the baselines: each value by its frequency, and the commonest whole row of labels.
    baselines: [Vec<f32>; 2],
}

/// The number of logits of each `predict`.
fn heads(program: &Program) -> Vec<usize> {
    let terms =
        |sorts: &[_]| sorts.iter().map(|&sort: &crate::data::SortId| program.sorts[sort].size()).product::<usize>();
    program.predicts.iter().map(|predict| terms(&predict.arguments) * predict.values.len()).collect()
}

/// Logits in proportion to how often each value is among `labels`, with half a count added to each.
fn logits<'a>(layout: &Layout, labels: impl Iterator<Item = &'a Label>) -> Vec<f32> {
    let mut counts = vec![0.5_f32; layout.value_count()];
    labels.for_each(|&(variable, value)| counts[layout.values(variable).start + value as usize] += 1.0);
    let logits = layout.blocks().iter().flat_map(|block| {
        let variables = counts[block.first_value..][..block.value_count()].chunks(block.variable_size());
        variables.flat_map(|counts| match block.is_one_of {
            true => counts.iter().map(|count| (count / counts.iter().sum::<f32>()).ln()).collect(),
            false => vec![(counts[1] / counts[0]).ln()],
        })
    });
    logits.collect()
}

impl TableTask {
    /// With no inputs, for showing another model's answers.
    pub fn without_model(header: Header) -> Self {
        Self { header, features: Vec::new(), baselines: Default::default() }
    }
}

impl Task for TableTask {
    type Vocabulary = Arc<Header>;

    const KIND: &str = "table";

    fn dataset(data: &Data) -> Option<&Dataset<Row, Arc<Header>>> {
        if let Data::Table(data) = data { Some(data) } else { None }
    }

    fn new(
        Project { program, .. }: &Project,
        _: &MlpModel,
        data: &Dataset<Row, Arc<Header>>,
        _: &Device,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let InputColumns { used, row_names } = table_inputs::choose(program, &data.train);
        let left_out = listed(row_names.iter().map(|column| &data.vocabulary.names[column.0]), "and");
        if used.is_empty() && !data.train.is_empty() {
            let cause = match row_names.is_empty() {
                true => "it needs a column with something in it, other than the labels".to_owned(),
                false => {
                    format!("only {left_out} could be one, but seems only to name rows; list it in `inputs` to use it")
                }
            };
            let error = Diagnostic::error(Code::Data, model_span(program), "the model has no inputs to learn from");
            return Err(error.help(cause).into());
        }
        if !row_names.is_empty() {
            progress.note(&format!(
                "not used as inputs, since they seem only to name rows: {left_out} (the model's `inputs` can list any column)"
            ));
        }
        Ok(Self {
            header: data.vocabulary.reduced(&table_inputs::read_columns(program, &used)),
            features: used.into_iter().map(|column| Feature::fit(column, &data.train)).collect(),
            baselines: Default::default(),
        })
    }

    fn count(&mut self, _: &Program, labelled: &[(&Row, &Sample)], _: &[Row]) {
        let layout = &labelled[0].1.entry.layout;
        let mut rows: IndexMap<&[Label], usize> = IndexMap::new();
        labelled.iter().for_each(|(_, sample)| *rows.entry(&sample.labels).or_default() += 1);
        let commonest =
            rows.iter().max_by_key(|&(labels, count)| (labels.len(), count)).map_or(&[][..], |(labels, _)| labels);
        self.baselines =
            [logits(layout, labelled.iter().flat_map(|(_, sample)| &sample.labels)), logits(layout, commonest.iter())];
    }

    fn fits(&self, program: &Program) -> bool {
        let Header { names, kinds, hierarchy, .. } = &self.header;
        program.settings.table().is_some()
            && names.len() == kinds.len()
            && hierarchy.as_ref().is_none_or(|hierarchy| hierarchy.is_coherent())
            && self.features.iter().all(|feature| (feature.column as usize) < kinds.len())
            && self.baselines.iter().all(|logits| logits.len() == heads(program).iter().sum::<usize>())
    }

    fn schema(&self) -> Schema {
        table::schema(Some(&self.header))
    }

    fn read(&mut self, program: &Program, input: &InputFile, progress: &dyn Progress) -> Result<Vec<Row>> {
        let path = input.path.as_path();
        let format = input.format.as_deref();
        let is_named = path
            .extension()
            .is_some_and(|extension| Format::NAMES.iter().any(|(name, _)| extension.eq_ignore_ascii_case(name)));
        let trained_on = program.settings.table().and_then(|table| table.format).filter(|_| !is_named);
        let format = format.map(|name| format_named(name, Format::NAMES)).transpose()?.or(trained_on);
        let rows = table::read_as(path, format, &self.header)?;
        let inputs: Vec<_> = self.features.iter().map(|feature| ColumnId(feature.column)).collect();
        table_inputs::require_columns(program, &inputs, &rows)?;
        let unseen = |&column: &ColumnId| {
            let new = rows.first()?.table.unseen_category(column)?;
            let name = &self.header.names[column.0];
            let message = format!(
                "column `{name}` of `{}` has categories that the model never saw, such as `{new}`",
                path.display()
            );
            Some(Diagnostic::warning(Code::Data, path, message).help("the network reads them as empty cells"))
        };
        progress.warn(&inputs.iter().filter_map(unseen).collect::<Vec<_>>());
        Ok(rows)
    }

    fn words(&self) -> Option<&[String]> {
        None
    }

    fn architecture(&self, program: &Program, hidden: &[usize], _: usize) -> Architecture {
        Architecture {
            classes: None,
            categories: features::vector_count(&self.features),
            features: features::width(&self.features),
            hidden: hidden.to_vec(),
            heads: heads(program),
        }
    }

    /// Among many columns some stand in for others. Among few, dropping one loses what it alone says.
    fn input_dropout(&self) -> f64 {
        match self.features.len() {
            ..50 => 0.0,
            50..500 => 0.25,
            _ => 0.6,
        }
    }

    fn first_logits(&self) -> Option<Vec<f32>> {
        Some(self.baselines[0].clone())
    }

    fn inputs(&self, row: &Row, _: &Layout) -> Result<Inputs> {
        Ok(features::encode(&self.features, row))
    }

    fn is_labelled(program: &Program, row: &Row) -> bool {
        row_labels::is_labelled(program, row)
    }

    fn validation_scores(_: &Program, _: &Row, sample: &Sample, probabilities: &[f64]) -> Vec<f64> {
        metrics::brier_score(&sample.entry.layout, &sample.labels, probabilities).into_iter().collect()
    }
}

impl View for TableTask {
    type Example = Row;

    const NOUN: &str = "row";

    const IS_NUMBERED: bool = true;

    fn check_labels(program: &Program, rows: &[Row]) -> Result<()> {
        row_labels::validate(program, rows)
    }

    fn check(&self, program: &Program, row: &Row) -> Result<()> {
        let cells = program.rules.iter().flat_map(|rule| &rule.cells).copied();
        self.features.iter().map(|feature| ColumnId(feature.column)).chain(cells).try_for_each(|it| row.check(it))
    }

    fn name(row: &Row) -> serde_json::Value {
        row.written_id().map_or(row.number.into(), Into::into)
    }

    fn saved_name(row: &Row) -> String {
        format!("row {}", row.number)
    }

    fn labels(program: &Program, row: &Row, layout: &Layout) -> Result<Vec<Label>> {
        row_labels::labels(program, row, layout)
    }

    fn baseline_names(&self) -> &'static [&'static str] {
        &["constant", "commonest_row"]
    }

    fn baselines(&self, _: &Row, layout: &Layout) -> Vec<Beliefs> {
        self.baselines.each_ref().map(|logits| Beliefs::from_flat(layout, logits)).into()
    }

    fn tally<'a>(&'a self, _: &'a Program) -> impl Tally<Row> + 'a {
        metrics::RowTally::default()
    }
}
