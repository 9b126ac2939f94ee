//! Accuracy over the labelled objects of each `predict` of single objects.

use crate::engine::likeliest;
use crate::ground::{Label, Layout};
use crate::lang::program::{PredictId, Program, Terms};

/// For each labelled term of one object, whether its likeliest answer is the label. That of an `any of` must be right
/// in every value.
pub fn hits(
    program: &Program,
    layout: &Layout,
    labels: &[Label],
    probabilities: &[f64],
) -> impl Iterator<Item = (PredictId, bool)> {
    let term = move |&(variable, _): &Label| {
        let id = PredictId::new(layout.block_at(layout.values(variable).start));
        let block = layout.block(id);
        (id, (variable.index() - block.first_variable) / if block.is_one_of { 1 } else { block.width })
    };
    let is_hit = move |&(variable, value): &Label| likeliest(&probabilities[layout.values(variable)]) == value;
    let terms = labels.chunk_by(move |a, b| term(a) == term(b)).map(move |labels| (term(&labels[0]).0, labels));
    terms
        .filter(|&(id, _)| program.predicts[id].terms == Terms::All)
        .map(move |(id, labels)| (id, labels.iter().all(is_hit)))
}
