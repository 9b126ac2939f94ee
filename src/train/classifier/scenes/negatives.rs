//! Negative sampling: training on only a share of the unrelated pairs of `pairs: all`.
//!
//! The pairs left out are unknown to the rules, as under `pairs: annotated`. Images without labels
//! keep all theirs, since which pairs are related is itself a label.

use rand::RngExt;
use rustc_hash::FxHashSet;

use crate::base::random::Stream;
use crate::data::distinct_pairs;
use crate::data::scenes::Scene;
use crate::dataset::split::Split;
use crate::lang::program::{Program, Terms};

/// The share of unrelated pairs to keep, if not all.
fn share(program: &Program) -> Option<f64> {
    program.predicts[program.relation()?].none()?;
    Some(program.settings.train.negatives).filter(|&share| share < 1.0)
}

pub fn thin(program: &Program, scenes: &[&Scene], split: &Split) -> Option<(Program, Vec<Scene>)> {
    let share = share(program)?;
    let thinned = split.with_labels().into_iter().collect::<FxHashSet<_>>();
    let list = |(number, &scene): (usize, &&Scene)| {
        let mut rng = Stream::Negatives.rng_of(program.settings.train.seed, number);
        let related: FxHashSet<_> = scene.relations.iter().map(|relation| relation.pair).collect();
        let pairs = distinct_pairs(scene.objects.len())
            .filter(|pair| !thinned.contains(&number) || related.contains(pair) || rng.random_bool(share));
        Scene { pairs: pairs.collect(), ..scene.clone() }
    };
    let mut listed = program.clone();
    listed
        .predicts
        .iter_mut()
        .filter(|predict| predict.terms == Terms::DistinctPairs)
        .for_each(|predict| predict.terms = Terms::ListedPairs);
    Some((listed, scenes.iter().enumerate().map(list).collect()))
}

/// Restores the odds of `none`, which sampling multiplied by the share.
pub fn correction(program: &Program) -> Option<Vec<f32>> {
    let shift = -share(program)?.ln() as f32;
    let logits = program
        .predicts
        .iter()
        .flat_map(|predict| (0..predict.values.len()).map(|value| predict.none() == Some(value)));
    Some(logits.map(|is_none| if is_none { shift } else { 0.0 }).collect())
}
