//! `lensrc apply`: the rules on another model's scores, with no training and no model folder.

mod fit;
mod open;
mod records;
mod scores;

use std::path::PathBuf;

pub use fit::Fit;
use records::RecordView;
use scores::Scored;

use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::parallel::first_error;
use crate::base::progress::Progress;
use crate::dataset::{Data, Dataset};
use crate::engine::Beliefs;
use crate::lang::program::Program;
use crate::project::{InputFiles, Project, Request};
use crate::train::{Calibration, Evaluation, Evaluator, Explanation, PredictOptions, RuledModel, SceneTask, TableTask};

pub struct ApplyRequest {
    pub program: Request,
    pub input: PathBuf,
    /// A labelled file to fit the weights and a temperature on.
    pub fit: Option<PathBuf>,
    pub are_logits: bool,
}

/// A program, with the examples to apply it to.
pub struct Application {
    project: Project,
    request: ApplyRequest,
}

/// Takes the lines of predictions.
type Emit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Evaluates `$body` with the view and the data set of whichever kind of data there is.
macro_rules! with_view {
    ($project:expr, $view:ident, $data:ident => $body:expr) => {
        match $project.require_data()? {
            Data::Records($data) => {
                let $view = &RecordView;
                $body
            }
            Data::Table($data) => {
                let $view = &TableTask::without_model((*$data.vocabulary).clone());
                $body
            }
            Data::Scenes($data) => {
                let $view = &SceneTask::without_model(&$project.program, $data.vocabulary.clone());
                $body
            }
            Data::Text(_) => unreachable!("opening refuses text"),
        }
    };
}

impl Application {
    pub fn open(request: ApplyRequest, progress: &dyn Progress) -> Result<Self> {
        let project = open::project(&request)?;
        progress.warn(&project.warnings);
        Ok(Self { project, request })
    }

    /// Checks the scores. Returns the fit, if one was asked for, which is then in force.
    pub fn prepare(&mut self, progress: &dyn Progress) -> Result<Option<Fit>> {
        let fit = with_view!(self.project, view, data => self.review(view, data, progress)?);
        fit.iter().for_each(|fit| fit.apply(&mut self.project.program));
        Ok(fit)
    }

    /// All that no output may replace.
    pub fn files(&self) -> InputFiles {
        InputFiles::of(&self.project, &self.request.program)
    }

    /// Returns the metrics, if the input has labels.
    pub fn predict(&self, top: usize, progress: &dyn Progress, emit: Emit) -> Result<Option<Evaluation>> {
        with_view!(self.project, view, data => self.predict_with(view, input(data), top, progress, emit))
    }

    pub fn explain(&self, id: &str) -> Result<Explanation> {
        with_view!(self.project, view, data => self.ruled(view).explain(input(data), id, &self.request.input))
    }

    fn program(&self) -> &Program {
        &self.project.program
    }

    fn review<V: Scored, W>(
        &self,
        view: &V,
        data: &Dataset<V::Example, W>,
        progress: &dyn Progress,
    ) -> Result<Option<Fit>> {
        for examples in data.files() {
            progress.warn(scores::review(view, self.program(), examples, self.request.are_logits)?.as_slice());
        }
        let fit = |path| fit::fit(view, self.program(), &data.train, path, self.request.are_logits);
        self.request.fit.as_deref().map(fit).transpose()
    }

    fn ruled<'a, V: Scored>(&'a self, view: &'a V) -> RuledModel<'a, V> {
        let program = self.program();
        let temperature = program.settings.temperature;
        RuledModel {
            program,
            view,
            calibration: Calibration { temperature, temperature_alone: temperature, ..Calibration::NONE },
            believe: Box::new(move |examples, entries| {
                first_error(&examples.iter().zip(entries).collect::<Vec<_>>(), |(example, entry)| {
                    let logits = scores::logits::<V>(program, example, &entry.layout, self.request.are_logits)?;
                    Ok(Beliefs::from_flat(&entry.layout, &logits))
                })
            }),
        }
    }

    fn predict_with<V: Scored>(
        &self,
        view: &V,
        examples: &[V::Example],
        top: usize,
        progress: &dyn Progress,
        emit: Emit,
    ) -> Result<Option<Evaluation>> {
        let model = self.ruled(view);
        let mut evaluator = Evaluator::new(&model, &[]);
        let has_labels = examples.iter().any(|example| V::may_have_labels(self.program(), example));
        let mut labels = V::check_labels(self.program(), examples);
        model.write_predictions(examples, PredictOptions { is_raw: false, top }, progress, emit, |outcome| {
            if has_labels && labels.is_ok() {
                labels = evaluator.add(outcome);
            }
        })?;
        // Labels never affect the answers, so a bad one costs only the metrics.
        if let Err(error) = labels {
            let warning = |it: Diagnostic| Diagnostic { severity: Severity::Warning, ..it };
            progress.warn(&error.diagnostics.into_iter().map(warning).collect::<Vec<_>>());
            progress.note("there are no metrics, since the labels could not be read");
            return Ok(None);
        }
        Ok((evaluator.label_count() > 0).then(|| evaluator.finish()))
    }
}

/// The file to fit on comes first, since it says what a table's columns are.
fn input<E, W>(data: &Dataset<E, W>) -> &[E] {
    data.test.as_deref().unwrap_or(&data.train)
}
