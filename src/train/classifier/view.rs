//! How the examples of one kind of data are labelled, scored and shown, whichever model answers them.

use indexmap::IndexMap;
use serde::Serialize;

use super::evaluate::{PredictScores, Shares};
use super::model::{Answer, Conclusion};
use crate::base::diagnostic::Result;
use crate::data::Example;
use crate::engine::Beliefs;
use crate::ground::{Label, Layout};
use crate::lang::program::{PredictId, Program};

pub trait View: Sync {
    type Example: Example;

    /// What one example is called.
    const NOUN: &str;
    /// Whether an example can also be asked for by its place in the file, from 0.
    const IS_NUMBERED: bool = false;

    /// Fails if the examples that were read have labels that are not values.
    fn check_labels(_: &Program, _: &[Self::Example]) -> Result<()> {
        Ok(())
    }

    /// Fails if one example that was read holds something that the rules or the model cannot take.
    fn check(&self, _: &Program, _: &Self::Example) -> Result<()> {
        Ok(())
    }

    /// What predictions call an example.
    fn name(example: &Self::Example) -> serde_json::Value {
        example.id().into()
    }

    /// What a saved report calls it, which must not come from a column that nothing reads.
    fn saved_name(example: &Self::Example) -> String {
        example.id()
    }

    fn labels(program: &Program, example: &Self::Example, layout: &Layout) -> Result<Vec<Label>>;

    /// Those of the trivial predictors, which only training can fit.
    fn baseline_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// Their beliefs about one example, in the same order. One with no name is not reported.
    fn baselines(&self, _: &Self::Example, _: &Layout) -> Vec<Beliefs> {
        Vec::new()
    }

    fn tally<'a>(&'a self, program: &'a Program) -> impl Tally<Self::Example> + 'a;

    /// How a report shows a term.
    fn term_name(
        &self,
        program: &Program,
        outcome: &Conclusion<Self::Example>,
        predict: PredictId,
        row: usize,
    ) -> String {
        program.term_name(predict, &outcome.grounding.layout.arguments(predict, row))
    }

    /// The lines of `lensrc predict` for one example.
    fn predictions<'a>(
        &'a self,
        program: &'a Program,
        outcome: &Conclusion<'a, Self::Example>,
        top: usize,
    ) -> Vec<impl Serialize + 'a> {
        let rows = |id| (0..outcome.grounding.layout.block(id).rows).map(move |row| (id, row));
        let answer = |(id, row)| (self.term_name(program, outcome, id, row), outcome.answer(program, id, row, top));
        let terms = program.predict_ids().flat_map(rows).map(answer).collect();
        vec![Line { example: Self::name(outcome.example), terms, exact: outcome.posterior.is_exact }]
    }
}

#[derive(Serialize)]
struct Line<'a> {
    example: serde_json::Value,
    terms: IndexMap<String, Answer<'a>>,
    exact: bool,
}

/// The running scores of one predictor.
pub trait Tally<E> {
    fn add(&mut self, example: &E, layout: &Layout, labels: &[Label], probabilities: &[f64], world: &[u32]);

    fn shares(&mut self) -> Shares;

    /// For a kind of data whose `predict`s are scored apart.
    fn by_predict(&self) -> IndexMap<String, PredictScores> {
        IndexMap::new()
    }

    fn protocol(&self) -> String;
}
