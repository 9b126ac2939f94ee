//! The marginals and the best worlds of p(y | x, rules), for logits from any model.

use std::sync::Arc;

use super::batch::Arrays;
use super::{Example, Float, Logits, Losses, Rules, bad_input};
use crate::base::diagnostic::Result;
use crate::base::parallel::first_error;
use crate::engine::{Beliefs, Cut, Entry, Posterior, Query, best_worlds, posteriors, sensitivity};

/// Each list is for one `predict`.
#[derive(Clone, Debug)]
pub struct Prediction<T> {
    /// The probabilities under the rules, laid out as the logits are, and 0 in padding.
    pub marginals: Vec<Vec<T>>,
    /// The most probable worlds: for a `one of` the index of each term's value, and otherwise 0 or 1 for each logit.
    /// It is −1 in padding.
    pub best: Vec<Vec<i64>>,
    /// For each example, false if local search stood in for a circuit that is too large.
    pub is_exact: Vec<bool>,
}

/// What a prediction is to hold. Anything else is left empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Marginals,
    Best,
    Both,
}

impl Rules {
    /// The marginals and the best worlds of p(y | x, rules), given the bare model's logits.
    pub fn predict<T: Float>(&self, examples: &[&Example], logits: &[Logits<T>]) -> Result<Prediction<T>> {
        self.predict_only(Wanted::Both, examples, logits)
    }

    pub(crate) fn predict_only<T: Float>(
        &self,
        wanted: Wanted,
        examples: &[&Example],
        logits: &[Logits<T>],
    ) -> Result<Prediction<T>> {
        let arrays = self.arrays(examples, logits)?;
        let entries = self.solved_entries(examples);
        // Marginals that are trained on pass an overflow on, as a loss does.
        let believe = if wanted == Wanted::Marginals { Arrays::beliefs } else { Arrays::sound_beliefs };
        let beliefs = first_error(&(0..examples.len()).collect::<Vec<_>>(), |&example| believe(&arrays, example))?;
        let queries = self.queries(&entries, &beliefs);
        Ok(Prediction {
            best: if wanted == Wanted::Marginals { Vec::new() } else { self.best(&arrays, &queries)? },
            marginals: if wanted == Wanted::Best { Vec::new() } else { marginals(&arrays, &queries) },
            is_exact: entries.iter().map(|entry| entry.edge_count().is_some()).collect(),
        })
    }

    /// The derivatives of Σ `direction` · marginals, where `direction` is laid out as the logits are.
    pub fn marginal_gradients<T: Float>(
        &self,
        examples: &[&Example],
        logits: &[Logits<T>],
        direction: &[&[T]],
    ) -> Result<Losses<T>> {
        let arrays = self.arrays(examples, logits)?;
        if !direction.iter().map(|it| it.len()).eq(logits.iter().map(|it| it.numbers.len())) {
            return Err(bad_input("expected a direction for each logit".to_owned()));
        }
        let entries = self.solved_entries(examples);
        Losses::by_chunks(&arrays, |chunk| {
            let beliefs: Vec<Beliefs> = chunk.clone().map(|example| arrays.beliefs(example)).collect::<Result<_>>()?;
            let queries = chunk.clone().zip(self.queries(&entries[chunk.clone()], &beliefs));
            let derivatives =
                queries.map(|(at, query)| sensitivity::of_marginals(query, &arrays.by_value(at, direction)));
            Ok(self.collect(&arrays, chunk, &beliefs, derivatives.collect()))
        })
    }

    fn solved_entries(&self, examples: &[&Example]) -> Vec<Arc<Entry>> {
        let entries = self.entries(examples, Cut::Parts);
        self.engine().solve(&entries);
        entries
    }

    fn best<T: Float>(&self, arrays: &Arrays<T>, queries: &[Query]) -> Result<Vec<Vec<i64>>> {
        let worlds = best_worlds(self.program(), queries, |number| format!("example {number}"))?;
        let predicted = |(world, query): (Vec<u32>, &Query)| {
            world[..world.len() - query.entry.layout.uncertain().len()].iter().map(|&value| value.into()).collect()
        };
        Ok(arrays.like_labels(&worlds.into_iter().zip(queries).map(predicted).collect::<Vec<_>>()))
    }
}

fn marginals<T: Float>(arrays: &Arrays<T>, queries: &[Query]) -> Vec<Vec<T>> {
    let own = |(posterior, query): (Posterior, &Query)| {
        let is_sound = query.beliefs.is_sound() && posterior.log_z.is_finite();
        let marginal = |position: usize| if is_sound { posterior.marginals[position].min(1.0) } else { f64::NAN };
        query.entry.layout.logit_positions().map(marginal).map(T::from_f64).collect()
    };
    arrays.like_logits(&posteriors(queries).into_iter().zip(queries).map(own).collect::<Vec<_>>())
}
