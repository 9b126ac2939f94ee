//! ln Z as a differentiable function of a batch's log probabilities, on whichever device they are.

#[cfg(feature = "kernels")]
mod gpu;
#[cfg(feature = "kernels")]
mod resident;

use burn::tensor::Tensor;

use super::Device;
use super::batch::{Batch, Sample};
use super::external_gradient::with_slopes;
use super::layers::{matrix, numbers};
use crate::engine::{Beliefs, Catalog, PartFilter, Query, posteriors_under};

/// A catalog whose parts are all compiled, ready for one device.
pub struct Circuits<'a> {
    #[cfg_attr(not(feature = "kernels"), expect(dead_code))]
    catalog: &'a Catalog,
    #[cfg(feature = "kernels")]
    resident: Option<resident::Resident>,
}

impl<'a> Circuits<'a> {
    #[cfg_attr(not(feature = "kernels"), expect(unused_variables))]
    pub fn new(catalog: &'a Catalog, device: &Device) -> Self {
        Self {
            catalog,
            #[cfg(feature = "kernels")]
            resident: (device.is_gpu() && resident::Resident::takes(catalog))
                .then(|| resident::Resident::upload(catalog, device)),
        }
    }

    /// The sum of −ln Z over samples of one `predict`, or `None` if no rule constrains them.
    pub fn loss(&self, samples: &[&Sample], logits: Tensor<2>) -> Option<Tensor<1>> {
        let batch = Batch::new(samples.to_vec());
        self.log_z(&batch, batch.log_probabilities(&[logits]), &vec![-1.0; samples.len()], &[])
    }

    /// The sum over examples of ln Z times the example's scale. `weights` are as in a [`Query`].
    pub(super) fn log_z(&self, batch: &Batch, logs: Tensor<2>, scales: &[f64], weights: &[f64]) -> Option<Tensor<1>> {
        self.log_z_under(batch, logs, scales, weights, &|_| true)
    }

    /// The same, as if the examples had only the parts that are wanted.
    pub(super) fn log_z_under(
        &self,
        batch: &Batch,
        logs: Tensor<2>,
        scales: &[f64],
        weights: &[f64],
        is_wanted: PartFilter,
    ) -> Option<Tensor<1>> {
        let has_parts = |example: usize| batch.samples[example].entry.placements.iter().any(|it| is_wanted(&it.part));
        let examples: Vec<_> = (0..scales.len()).filter(|&at| scales[at] != 0.0 && has_parts(at)).collect();
        examples.first()?;
        #[cfg(feature = "kernels")]
        if let Some(resident) = &self.resident {
            let placements =
                |&example: &usize| batch.samples[example].entry.placements.iter().map(move |it| (example, it));
            let wanted: Vec<_> = examples.iter().flat_map(placements).filter(|(_, it)| is_wanted(&it.part)).collect();
            return Some(resident.log_z(self.catalog, batch, logs, &wanted, scales, weights));
        }

        let all = numbers(logs.clone());
        let own = |&example: &usize| {
            Beliefs::from_logs(batch.ranges(example).flat_map(|range| &all[range]).map(|&log| log.into()).collect())
        };
        let beliefs: Vec<_> = examples.iter().map(own).collect();
        let query = |(&example, beliefs): (&usize, _)| Query::weighted(&batch.samples[example].entry, beliefs, weights);
        let queries: Vec<_> = examples.iter().zip(&beliefs).map(query).collect();
        let (mut slopes, mut value) = (vec![0.0; batch.value_count], 0.0);
        for (&example, posterior) in examples.iter().zip(posteriors_under(&queries, is_wanted)) {
            value += scales[example] * posterior.log_z;
            for (position, marginal) in batch.ranges(example).flatten().zip(posterior.marginals) {
                slopes[position] = (scales[example] * marginal) as f32;
            }
        }
        Some(with_slopes(logs.clone(), matrix(slopes, 1, &logs.device())) + value)
    }
}
