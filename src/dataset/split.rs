//! Which examples keep their labels, and which choose the epoch.

use rand::seq::SliceRandom;

use super::Dataset;
use crate::base::random::Stream;
use crate::lang::settings::TrainSettings;

/// Examples by their place in the training file, followed by the validation file.
pub struct Split {
    pub labelled: Vec<usize>,
    #[cfg_attr(not(feature = "neural"), expect(dead_code))]
    pub unlabelled: Vec<usize>,
    pub validation: Vec<usize>,
}

impl Split {
    /// Labels are hidden first, and the validation examples are then taken from those that keep theirs.
    pub fn new<E, V>(data: &Dataset<E, V>, settings: &TrainSettings, is_labelled: impl Fn(&E) -> bool) -> Self {
        let (mut labelled, mut unlabelled): (Vec<_>, Vec<_>) =
            (0..data.train.len()).partition(|&number| is_labelled(&data.train[number]));
        labelled.shuffle(&mut Stream::Split.rng(settings.seed));
        let share = |share: f64, count: usize| (share * count as f64).round() as usize;
        let kept = share(settings.labelled, labelled.len()).max(1).min(labelled.len());
        unlabelled.extend(labelled.split_off(kept));
        let validation = match &data.valid {
            Some(valid) => (data.train.len()..data.train.len() + valid.len()).collect(),
            None => labelled.split_off(kept - share(settings.validation, kept).min(kept.saturating_sub(1))),
        };
        Self { labelled, unlabelled, validation }
    }

    pub fn with_labels(&self) -> Vec<usize> {
        [self.labelled.as_slice(), &self.validation].concat()
    }
}
