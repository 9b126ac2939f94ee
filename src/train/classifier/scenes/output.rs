//! Predictions for scenes, with names in place of indices.

use indexmap::IndexMap;
use serde::Serialize;

use super::relation;
use crate::data::scenes::{PRESENT, Scene, Vocabulary};
use crate::lang::program::Program;
use crate::train::{Answer, Conclusion};

#[derive(Clone, Debug, Serialize)]
pub struct PairPrediction<'a> {
    pub example: &'a str,
    pub subject: ObjectView<'a>,
    pub object: ObjectView<'a>,
    #[serde(flatten)]
    pub relation: Answer<'a>,
    /// The model's other heads, such as `position`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub terms: IndexMap<&'a str, Answer<'a>>,
    /// False if the image has a part that was predicted by local search.
    pub exact: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ObjectView<'a> {
    pub index: u32,
    pub class: &'a str,
    #[serde(rename = "box")]
    pub edges: [serde_json::Number; 4],
    /// For a detection: its score, and whether it exists in the best world.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub present: Option<bool>,
}

/// One for each pair, with the `top` values of each ranking.
pub fn predictions<'a>(
    program: &'a Program,
    vocabulary: &'a Vocabulary,
    outcome: &Conclusion<'a, Scene>,
    top: usize,
) -> Vec<PairPrediction<'a>> {
    let relation = relation(program);
    let prediction = |(row, &[subject, object]): (usize, &[u32; 2])| {
        let others = program.predict_ids().filter(|&id| id != relation);
        PairPrediction {
            example: &outcome.example.id,
            subject: view(vocabulary, outcome, subject),
            object: view(vocabulary, outcome, object),
            relation: outcome.answer(program, relation, row, top),
            terms: others
                .map(|id| (program.predicts[id].name.as_str(), outcome.answer(program, id, row, top)))
                .collect(),
            exact: outcome.posterior.is_exact,
        }
    };
    outcome.grounding.layout.pairs().iter().enumerate().map(prediction).collect()
}

fn view<'a>(vocabulary: &'a Vocabulary, outcome: &Conclusion<Scene>, index: u32) -> ObjectView<'a> {
    let object = outcome.example.objects[index as usize];
    let variable = outcome.grounding.layout.fact_variable(PRESENT, index);
    // Whole coordinates are written back as they came, without ".0".
    let number =
        |edge: f64| serde_json::Number::from_f64(edge).filter(|_| edge.fract() != 0.0).unwrap_or((edge as i64).into());
    ObjectView {
        index,
        class: &vocabulary.classes[object.class],
        edges: object.edges.map(number),
        score: (object.score < 1.0).then_some(object.score),
        present: (object.score < 1.0).then(|| variable.is_some_and(|variable| outcome.world[variable.index()] == 1)),
    }
}
