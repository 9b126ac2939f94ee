//! What training and prediction do that is particular to scenes.

mod counts;
mod features;
mod metrics;
mod output;

pub(super) use counts::Counts;
pub(super) use metrics::{Tally, validation_scores};
pub(super) use output::changes;
pub use output::{Answer, Change, ObjectView, PairPrediction, predictions};

use crate::check::program::{LabelSource, PredictId, Program};
use crate::check::settings::Input;
use crate::data::scenes::{CLASS, Scene};
use crate::ground::{Layout, pair_tester};
use crate::neural::{Architecture, Inputs, Label};

/// The `predict` that the annotations label. A program with a model has exactly one.
fn relation(program: &Program) -> PredictId {
    let mut ids = program.predict_ids();
    ids.find(|&id| matches!(program.predicts[id].labels, LabelSource::Annotations)).expect("the check requires one")
}

pub(super) fn architecture(program: &Program, inputs: &[Input], hidden: &[usize], dimension: usize) -> Architecture {
    Architecture {
        classes: inputs.contains(&Input::Classes).then(|| (program.sorts[CLASS].size(), dimension)),
        features: if inputs.contains(&Input::Boxes) { features::COUNT } else { 1 },
        hidden: hidden.to_vec(),
        heads: program.predicts.iter().map(|predict| predict.values.len()).collect(),
    }
}

pub(super) fn inputs(scene: &Scene, layout: &Layout, inputs: &[Input]) -> Inputs {
    let pairs = layout.pairs();
    let boxes = |pair: &[u32; 2]| features::of(pair.map(|object| scene.objects[object as usize].edges));
    Inputs {
        rows: pairs.len(),
        classes: pairs.iter().map(|&pair| scene.classes(pair)).collect(),
        // A layer needs some input, so without boxes it gets a constant.
        features: if inputs.contains(&Input::Boxes) {
            pairs.iter().flat_map(boxes).collect()
        } else {
            vec![0.0; pairs.len()]
        },
    }
}

pub(super) fn labels(program: &Program, scene: &Scene, layout: &Layout) -> Vec<Label> {
    let mut labels = Vec::new();
    let mut holds = pair_tester(program, scene, layout);
    for id in program.predict_ids().filter(|_| scene.is_labelled) {
        let (predict, block) = (&program.predicts[id], layout.block(id));
        // The true values of each row, repeats included.
        let mut truths: Vec<Vec<usize>> = vec![Vec::new(); block.rows];
        match &predict.labels {
            LabelSource::Unlabelled => continue,
            LabelSource::Annotations => {
                for relation in &scene.relations {
                    layout
                        .row(id, &relation.pair)
                        .into_iter()
                        .for_each(|row| truths[row].push(relation.predicate as usize));
                }
                truths.iter_mut().filter(|truths| truths.is_empty()).for_each(|truths| truths.extend(predict.none()));
            }
            LabelSource::Boxes(tests) => {
                for (truths, &pair) in truths.iter_mut().zip(layout.pairs()) {
                    truths.extend(tests.iter().position(|test| holds(test, pair)));
                }
            }
        }
        // With every pair predicted, no annotation means no relation. Otherwise it means no label.
        let is_closed = predict.terms == crate::check::program::Terms::DistinctPairs;
        for (row, truths) in truths.iter().enumerate().filter(|(_, truths)| is_closed || !truths.is_empty()) {
            if block.is_one_of {
                labels.extend(truths.iter().map(|&value| (block.variable(row, 0), value as u32)));
            } else {
                labels.extend(
                    (0..block.width).map(|value| (block.variable(row, value), u32::from(truths.contains(&value)))),
                );
            }
        }
    }
    labels
}
