//! Trains a burn module of our own under rules, with no labels at all: `cargo run --release --example burn`.

use lensr::burn::module::Module;
use lensr::burn::nn::{Linear, LinearConfig};
use lensr::burn::optim::{AdamConfig, GradientsParams};
use lensr::burn::tensor::activation::relu;
use lensr::burn::tensor::{Device, Tensor};
use lensr::{Logic, Logits, Object, Rules, Setup};
use rand::{RngExt, SeedableRng};

#[derive(Module, Debug)]
struct Model {
    hidden: Linear,
    output: Linear,
}

impl Model {
    fn forward(&self, heights: Tensor<2>) -> Tensor<2> {
        self.output.forward(relu(self.hidden.forward(heights)))
    }
}

fn main() -> lensr::Result<()> {
    let rules = Rules::new(include_str!("stack.lensr"), Setup::scenes(["crate"], ["above", "below"]))?;
    let logic = rules.loss(Logic::Exact)?;

    // Synthetic scenes of two crates. Each is grounded once, and has logits for the pair (0, 1).
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(0);
    let heights: [[f32; 2]; 256] = std::array::from_fn(|_| rng.random());
    let crate_at = |y: f32| Object::new("crate", [0.0, y.into(), 1.0, f64::from(y) + 0.1]);
    let scenes = heights
        .iter()
        .map(|pair| rules.scene(&pair.map(crate_at), Some(&[[0, 1]])))
        .collect::<lensr::Result<Vec<_>>>()?;
    let batch: Vec<_> = scenes.iter().collect();

    let device = Device::flex().autodiff();
    let inputs = Tensor::<2>::from_floats(heights, &device);
    let mut model =
        Model { hidden: LinearConfig::new(2, 32).init(&device), output: LinearConfig::new(32, 2).init(&device) };
    let mut optimiser = AdamConfig::new().init();
    for _ in 0..300 {
        let loss = logic.forward(&batch, &[model.forward(inputs.clone())])?;
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimiser.step(0.02, model, gradients);
    }

    let logits: Vec<f32> = model.forward(inputs).into_data().iter().collect();
    let right = heights.iter().zip(logits.chunks(2)).filter(|([a, b], row)| (a < b) == (row[0] > row[1])).count();
    let best = rules.predict(&batch, &[Logits::new(&logits, &[256, 2])])?.best.remove(0);
    let ruled = heights.iter().zip(best).filter(|([a, b], value)| (a < b) == (*value == 0)).count();
    println!("Of 256 pairs, the bare model gets {right} right, and under the rules {ruled}.");
    assert!(right > 230 && ruled == 256);
    Ok(())
}
