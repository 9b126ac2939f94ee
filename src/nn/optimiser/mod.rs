//! AdamW under a rate that warms up and then falls along a half cosine.

#[cfg(feature = "kernels")]
mod gpu;

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{Tensor, TensorData};

use super::Device;
use crate::base::lanes::vectorised;

const WARM_UP_SHARE: f64 = 0.03;
const MEMORIES: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const WEIGHTS_WORTH_THREADS: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub peak_rate: f64,
    pub weight_decay: f64,
    pub steps: usize,
}

/// The constants of one step.
#[derive(Clone, Copy)]
pub struct Update {
    kept: f32,
    /// These two undo the running means' bias toward their start at zero.
    rate: f32,
    spread_scale: f32,
}

impl Schedule {
    /// The share of the peak rate at `step`, which counts from 0.
    pub fn pace(&self, step: usize) -> f64 {
        let elapsed = (step as f64 + 0.5) / self.steps as f64;
        (elapsed / WARM_UP_SHARE).min(0.5 + 0.5 * (std::f64::consts::PI * elapsed).cos())
    }

    pub fn update(&self, step: usize) -> Update {
        let rate = self.peak_rate * self.pace(step);
        let [first, second] = MEMORIES.map(|memory| 1.0 - f64::from(memory).powf(step as f64 + 1.0));
        Update {
            kept: (1.0 - rate * self.weight_decay) as f32,
            rate: (rate / first) as f32,
            spread_scale: second.sqrt().recip() as f32,
        }
    }
}

impl Update {
    pub fn apply(self, values: &mut [f32], means: &mut [f32], squares: &mut [f32], gradient: &[f32]) {
        // The weights and moments of an idle unit shrink into subnormal numbers, which are slow.
        let flushed = |number: f32| if number.abs() < 1e-30 { 0.0 } else { number };
        vectorised(
            #[inline(always)]
            || {
                for (((value, mean), square), &slope) in values.iter_mut().zip(means).zip(squares).zip(gradient) {
                    *mean = flushed(MEMORIES[0] * *mean + (1.0 - MEMORIES[0]) * slope);
                    *square = flushed(MEMORIES[1] * *square + (1.0 - MEMORIES[1]) * slope * slope);
                    *value =
                        flushed(self.kept * *value - self.rate * *mean / (square.sqrt() * self.spread_scale + EPSILON));
                }
            },
        );
    }

    fn apply_on_host(self, state: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
        let device = gradient.device();
        let mut state = state.map(Tensor::into_data);
        let [values, means, squares] = state.each_mut().map(floats);
        self.apply(values, means, squares, floats(&mut gradient.into_data()));
        state.map(|data| Tensor::from_data(data, &device))
    }

    fn apply_to_tensors(self, [values, means, squares]: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
        let means = means * MEMORIES[0] + gradient.clone() * (1.0 - MEMORIES[0]);
        let squares = squares * MEMORIES[1] + gradient.square() * (1.0 - MEMORIES[1]);
        [
            values * self.kept - means.clone() * self.rate / (squares.clone().sqrt() * self.spread_scale + EPSILON),
            means,
            squares,
        ]
    }
}

/// Each parameter's gradient, flat and in the module's order; `None` where the loss does not depend on it.
fn gradient<M: Module>(module: &M, loss: &Tensor<1>) -> Vec<Option<Tensor<1>>> {
    struct Collector<G>(G, Vec<Option<Tensor<1>>>);
    impl ModuleMapper for Collector<burn::tensor::Gradients> {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            self.1.push(param.val().grad_remove(&mut self.0).map(|gradient| gradient.reshape([-1])));
            param
        }
    }
    let mut collector = Collector(loss.backward(), Vec::new());
    module.clone().map(&mut collector);
    collector.1
}

/// Replaces each parameter, which `change` gets and gives flat. The results start a new graph.
pub fn map_weights<M: Module>(module: M, change: impl FnMut(Tensor<1>) -> Tensor<1>) -> M {
    struct Mapper<F>(F);
    impl<F: FnMut(Tensor<1>) -> Tensor<1>> ModuleMapper for Mapper<F> {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            param.map(|tensor| {
                let shape = tensor.dims();
                Tensor::from_inner((self.0)(tensor.inner().reshape([-1])).reshape(shape)).require_grad()
            })
        }
    }
    module.map(&mut Mapper(change))
}

/// Trains a module of burn.
pub struct Optimiser {
    pub schedule: Schedule,
    device: Device,
    /// For each parameter, the running means of its gradient and of its square.
    pub moments: Vec<[Tensor<1>; 2]>,
}

impl Optimiser {
    pub fn new(peak_rate: f64, weight_decay: f64, steps: usize, device: &Device) -> Self {
        Self { schedule: Schedule { peak_rate, weight_decay, steps }, device: device.clone(), moments: Vec::new() }
    }

    pub fn descend<M: Module>(&mut self, step: usize, module: M, loss: &Tensor<1>) -> M {
        self.descend_by(self.schedule.update(step), module, loss)
    }

    pub fn descend_by<M: Module>(&mut self, update: Update, module: M, loss: &Tensor<1>) -> M {
        let mut gradients = gradient(&module, loss).into_iter();
        let mut moments = self.moments.drain(..);
        let mut jobs = Vec::new();
        let module = map_weights(module, |values| {
            let [means, squares] = moments.next().unwrap_or_else(|| [values.zeros_like(), values.zeros_like()]);
            jobs.push(([values.clone(), means, squares], gradients.next().flatten()));
            values
        });
        drop(moments);
        let descend = |(state, gradient)| match gradient {
            None => state,
            Some(gradient) if self.device.is_fused => update.apply_on_host(state, gradient),
            #[cfg(feature = "kernels")]
            Some(gradient) if self.device.is_gpu() => gpu::apply(update, state, gradient),
            Some(gradient) => update.apply_to_tensors(state, gradient),
        };
        let is_large = jobs.iter().map(|([values, ..], _)| values.dims()[0]).sum::<usize>() > WEIGHTS_WORTH_THREADS;
        let states = if is_large { self.device.map(jobs, descend) } else { jobs.into_iter().map(descend).collect() };
        let mut states = states.into_iter();
        map_weights(module, |_| {
            let [values, moments @ ..] = states.next().expect("there is one for each parameter");
            self.moments.push(moments);
            values
        })
    }
}

fn floats(data: &mut TensorData) -> &mut [f32] {
    data.as_mut_slice().expect("tensors hold f32")
}
