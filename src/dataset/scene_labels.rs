//! The labels that a scene's annotations and boxes give.

use crate::data::scenes::Scene;
use crate::ground::Label;
use crate::ground::{Layout, pair_tester};
use crate::lang::program::{LabelSource, Program, Terms};

pub fn labels(program: &Program, scene: &Scene, layout: &Layout) -> Vec<Label> {
    let mut labels = Vec::new();
    let mut holds = pair_tester(program, scene, layout);
    for id in program.predict_ids().filter(|_| scene.is_labelled) {
        let predict = &program.predicts[id];
        let block = layout.block(id);
        // The true values of each row, repeats included.
        let mut truths: Vec<Vec<usize>> = vec![Vec::new(); block.rows];
        match &predict.labels {
            LabelSource::Unlabelled | LabelSource::Columns(_) | LabelSource::Classes => continue,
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
        let is_closed = predict.terms == Terms::DistinctPairs;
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
