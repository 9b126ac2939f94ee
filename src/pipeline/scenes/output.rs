//! Predictions for scenes, with names in place of indices.

use indexmap::IndexMap;
use serde::Serialize;

use super::relation;
use crate::check::program::PredictId;
use crate::ground::WorldVar;
use crate::pipeline::{Model, Outcome};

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

#[derive(Clone, Debug, Serialize)]
pub struct Answer<'a> {
    /// The term's part of the most probable world.
    pub best: Vec<&'a str>,
    /// Marginals, best first.
    pub ranking: Vec<(&'a str, f64)>,
}

/// An answer of the bare network that the rules replaced.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub example: String,
    pub term: String,
    pub bare: Vec<String>,
    pub ruled: Vec<String>,
    /// The rules that the bare answer took part in breaking.
    pub rules: Vec<String>,
}

/// One for each pair, with the `top` values of each ranking.
pub fn predictions<'a>(model: &'a Model, outcome: &Outcome<'a>, top: usize) -> Vec<PairPrediction<'a>> {
    let (program, layout) = (&model.program, &outcome.grounding.layout);
    let relation = relation(program);
    let prediction = |(row, &[subject, object]): (usize, &[u32; 2])| PairPrediction {
        example: &outcome.scene.id,
        subject: view(model, outcome, subject),
        object: view(model, outcome, object),
        relation: answer(model, outcome, relation, row, top),
        terms: program
            .predict_ids()
            .filter(|&id| id != relation)
            .map(|id| (program.predicts[id].name.as_str(), answer(model, outcome, id, row, top)))
            .collect(),
        exact: outcome.posterior.is_exact,
    };
    layout.pairs().iter().enumerate().map(prediction).collect()
}

fn view<'a>(model: &'a Model, outcome: &Outcome, index: u32) -> ObjectView<'a> {
    let object = outcome.scene.objects[index as usize];
    let variable = outcome.grounding.layout.fact_variable(crate::data::scenes::PRESENT, index);
    // Whole coordinates are written back as they came, without ".0".
    let number =
        |edge: f64| serde_json::Number::from_f64(edge).filter(|_| edge.fract() != 0.0).unwrap_or((edge as i64).into());
    ObjectView {
        index,
        class: &model.vocabulary.classes[object.class],
        edges: object.edges.map(number),
        score: (object.score < 1.0).then_some(object.score),
        present: (object.score < 1.0).then(|| variable.is_some_and(|variable| outcome.world[variable.index()] == 1)),
    }
}

fn answer<'a>(model: &'a Model, outcome: &Outcome, id: PredictId, row: usize, top: usize) -> Answer<'a> {
    let (names, block) = (&model.program.predicts[id].values, outcome.grounding.layout.block(id));
    // Values that the rules leave no chance are still ordered, as the bare network has them.
    let key = |value: usize| {
        (
            outcome.posterior.marginals[block.position(row, value)].min(1.0),
            outcome.beliefs.logs[block.position(row, value)],
        )
    };
    let mut values: Vec<_> = (0..block.width).collect();
    values.sort_by(|&a, &b| key(b).0.total_cmp(&key(a).0).then(key(b).1.total_cmp(&key(a).1)));
    Answer {
        best: block.chosen(row, outcome.world).map(|value| names[value].as_str()).collect(),
        ranking: values.into_iter().take(top).map(|value| (names[value].as_str(), key(value).0)).collect(),
    }
}

pub fn changes(model: &Model, outcome: &Outcome, bare: &[u32]) -> Vec<Change> {
    let (program, layout) = (&model.program, &outcome.grounding.layout);
    let value = |variable: WorldVar| bare[variable.index()] as usize;
    let broken: Vec<_> = outcome.grounding.instances.iter().filter(|instance| !instance.prop.holds(&value)).collect();
    let mut changes = Vec::new();
    for (id, predict) in program.predict_ids().zip(&program.predicts) {
        let block = layout.block(id);
        for row in (0..block.rows).filter(|&row| !block.chosen(row, bare).eq(block.chosen(row, outcome.world))) {
            let own = block.variable(row, 0)..=block.variable(row, block.width - 1);
            let involved = broken
                .iter()
                .filter(|instance| instance.prop.variables().iter().any(|variable| own.contains(variable)));
            let mut rules: Vec<_> = involved.map(|instance| program.rules[instance.rule].name.clone()).collect();
            rules.dedup();
            let [subject, object] =
                outcome.scene.classes(layout.pairs()[row]).map(|class| &model.vocabulary.classes[class]);
            let names = |world| block.chosen(row, world).map(|value| predict.values[value].clone()).collect();
            let term = format!("{}({subject}, {object})", predict.name);
            changes.push(Change {
                example: outcome.scene.id.clone(),
                term,
                bare: names(bare),
                ruled: names(outcome.world),
                rules,
            });
        }
    }
    changes
}
