//! The labels that a scene's annotations, boxes and objects give.

use super::Dataset;
use super::records::{Domain, answer, unseen_categories};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::scenes::{ObjectLabel, Scene, Vocabulary};
use crate::ground::{Label, Layout, pair_tester};
use crate::lang::program::{LabelSource, Predict, Program, Terms};
use crate::lang::settings::Input;

pub fn labels(program: &Program, scene: &Scene, layout: &Layout) -> Result<Vec<Label>> {
    let mut labels = Vec::new();
    let mut holds = pair_tester(program, scene, layout);
    for (id, predict) in program.predict_ids().zip(&program.predicts) {
        let block = layout.block(id);
        let mut add = |row: usize, truths: &[u32]| block.push_labels(row, truths, &mut labels);
        // With every pair predicted, no annotation means no relation. Otherwise it means no label.
        let mut add_pair = |row: usize, truths: &[u32]| {
            if predict.terms == Terms::DistinctPairs || !truths.is_empty() {
                add(row, truths);
            }
        };
        match &predict.labels {
            LabelSource::Annotations if scene.is_labelled => {
                // The true values of each row, repeats included.
                let mut truths = vec![Vec::new(); block.rows];
                for relation in &scene.relations {
                    let row = layout.row(id, &relation.pair);
                    row.into_iter().for_each(|row| truths[row].push(relation.predicate));
                }
                let none = predict.none().map(|none| none as u32);
                truths.iter_mut().filter(|truths| truths.is_empty()).for_each(|truths| truths.extend(none));
                truths.iter().enumerate().for_each(|(row, truths)| add_pair(row, truths));
            }
            LabelSource::Boxes(tests) if scene.is_labelled => {
                for (row, &pair) in layout.pairs().iter().enumerate() {
                    let value = tests.iter().position(|test| holds(test, pair)).map(|value| value as u32);
                    add_pair(row, value.as_slice());
                }
            }
            LabelSource::Classes => {
                for (row, object) in scene.objects.iter().enumerate() {
                    add(row, object.known_class().as_slice());
                }
            }
            LabelSource::ObjectKey => {
                for label in scene.object_labels().iter().filter(|label| *label.key == predict.name) {
                    add(label.object, &truths(program, scene, predict, label)?);
                }
            }
            _ => {}
        }
    }
    Ok(labels)
}

/// Whether the image labels anything that the program predicts. Where nothing is predicted of single objects, that is
/// whether it has `relations`.
pub fn is_labelled(program: &Program, scene: &Scene) -> bool {
    let is_of_objects = |predict: &Predict| matches!(predict.labels, LabelSource::Classes | LabelSource::ObjectKey);
    let reads_relations = program.predicts.is_empty() || !program.predicts.iter().all(is_of_objects);
    let has_class = || scene.objects.iter().any(|object| object.known_class().is_some());
    (reads_relations && scene.is_labelled)
        || !scene.object_labels().is_empty()
        || (program.predicted_class().is_some() && has_class())
}

/// Checks that every label of an object is a value.
pub fn validate(program: &Program, scenes: &[Scene]) -> Result<()> {
    for scene in scenes {
        for label in scene.object_labels() {
            let own = |predict: &&Predict| *label.key == predict.name && predict.arguments.len() == 1;
            program.predicts.iter().filter(own).try_for_each(|it| truths(program, scene, it, label).map(drop))?;
        }
    }
    Ok(())
}

/// What is wrong with the data's labels and categories, or with the way that the model would use them.
///
/// A saved model knows its own inputs, so they are checked here and not with the program.
pub fn check(program: &Program, data: &Dataset<Scene, Vocabulary>) -> Vec<Diagnostic> {
    let errors = data.files().filter_map(|scenes| validate(program, scenes).err());
    let mut found: Vec<_> = errors.flat_map(|error| error.diagnostics).collect();
    found.extend(unseen_categories(program, data, Scene::other_categories));
    let Some((model, mlp)) = program.settings.model.as_ref().zip(program.settings.mlp()) else { return found };
    if let Some(class) = program.predicted_class().filter(|_| mlp.inputs.contains(&Input::Classes)) {
        let message = "`class` is predicted, so `classes` cannot be an input";
        let leak = Diagnostic::error(Code::Setting, &model.name.span, message);
        found.push(leak.label(&program.predicts[class].span, "predicted here").help("take it out of `inputs`"));
    }
    for Predict { name, span, labels, .. } in &program.predicts {
        let has_label = |scene: &Scene| match labels {
            LabelSource::Classes => scene.objects.iter().any(|object| object.known_class().is_some()),
            _ => scene.object_labels().iter().any(|label| *label.key == *name),
        };
        if matches!(labels, LabelSource::Classes | LabelSource::ObjectKey) && !data.train.iter().any(has_label) {
            let message = format!("the data has no labels for `{name}`, so only the rules will train it");
            let help = format!("in JSON Lines, they are the key `{name}` of each object");
            found.push(Diagnostic::warning(Code::Declaration, span, message).help(help));
        }
    }
    found
}

/// The values that a label gives its term.
fn truths(program: &Program, scene: &Scene, predict: &Predict, label: &ObjectLabel) -> Result<Vec<u32>> {
    let domain = Domain { sorts: &program.sorts, counts: &[] };
    let values = answer(predict, &label.value, domain)
        .map_err(|cause| scene.key_error(&format!("object {}: its `{}` {cause}", label.object, predict.name)))?;
    Ok(values.unwrap_or_default())
}
