//! Predictions for scenes, with names in place of indices.

use indexmap::IndexMap;
use serde::Serialize;

use crate::data::scenes::{PRESENT, Scene, Vocabulary};
use crate::lang::program::{Program, Terms};
use crate::train::{Answer, Conclusion};

/// The answers for a pair or, with no subject and no relation, for one object.
#[derive(Clone, Debug, Serialize)]
pub struct ScenePrediction<'a> {
    pub example: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<ObjectView<'a>>,
    pub object: ObjectView<'a>,
    #[serde(flatten)]
    pub relation: Option<Answer<'a>>,
    /// The model's other heads, such as `position` or `class`.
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

/// One for each object, if anything is predicted of those, then one for each pair. A ranking has its `top` values.
pub fn predictions<'a>(
    program: &'a Program,
    vocabulary: &'a Vocabulary,
    outcome: &Conclusion<'a, Scene>,
    top: usize,
) -> Vec<ScenePrediction<'a>> {
    let relation = program.relation();
    let others = program.predict_ids().filter(|&id| Some(id) != relation);
    let (of_objects, of_pairs): (Vec<_>, Vec<_>) = others.partition(|&id| program.predicts[id].terms == Terms::All);
    let prediction = |row: usize, subject: Option<u32>, object: u32| ScenePrediction {
        example: &outcome.example.id,
        subject: subject.map(|subject| view(program, vocabulary, outcome, subject)),
        object: view(program, vocabulary, outcome, object),
        relation: subject.and(relation).map(|relation| outcome.answer(program, relation, row, top)),
        terms: (if subject.is_some() { &of_pairs } else { &of_objects })
            .iter()
            .map(|&id| (program.predicts[id].name.as_str(), outcome.answer(program, id, row, top)))
            .collect(),
        exact: outcome.posterior.is_exact,
    };
    let objects = 0..if of_objects.is_empty() { 0 } else { outcome.example.objects.len() };
    let pairs = outcome.grounding.layout.pairs().iter().enumerate();
    let pairs = pairs.map(|(row, &[subject, object])| prediction(row, Some(subject), object));
    objects.map(|row| prediction(row, None, row as u32)).chain(pairs).collect()
}

/// An object's class in the best world, which is the given one unless it is predicted.
pub fn class<'a>(program: &Program, vocabulary: &'a Vocabulary, outcome: &Conclusion<Scene>, index: u32) -> &'a str {
    let class = match program.predicted_class() {
        Some(id) => outcome.world[outcome.grounding.layout.block(id).variable(index as usize, 0).index()],
        None => outcome.example.objects[index as usize].class,
    };
    &vocabulary.classes[class]
}

fn view<'a>(program: &Program, vocabulary: &'a Vocabulary, outcome: &Conclusion<Scene>, index: u32) -> ObjectView<'a> {
    let object = outcome.example.objects[index as usize];
    let variable = outcome.grounding.layout.fact_variable(PRESENT, &[index]);
    // Whole coordinates are written back as they came, without ".0".
    let number =
        |edge: f64| serde_json::Number::from_f64(edge).filter(|_| edge.fract() != 0.0).unwrap_or((edge as i64).into());
    ObjectView {
        index,
        class: class(program, vocabulary, outcome, index),
        edges: object.edges.map(number),
        score: (object.score < 1.0).then_some(object.score),
        present: (object.score < 1.0).then(|| variable.is_some_and(|variable| outcome.world[variable.index()] == 1)),
    }
}
