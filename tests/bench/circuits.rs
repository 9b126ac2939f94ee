//! Samples a second for the exact loss and its gradient as training computes them, on the GPU if the build has one:
//! `cargo bench --bench circuits -- FILE.lensr BATCH...`. The rules must read no evidence. `losses.py` runs this.

use std::time::Instant;

use lensr::burn::tensor::{Tensor, TensorData};
use lensr::data::NoEvidence;
use lensr::engine::{Catalog, Division, Engine};
use lensr::nn::{Circuits, Device, DeviceChoice, Inputs, Sample};
use lensr::project::{Project, Request};
use serde_json::json;

fn main() -> lensr::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let Some((path, batches)) = arguments.split_first() else {
        eprintln!("usage: circuits FILE.lensr BATCH...");
        return Ok(());
    };
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let project = Project::open(&Request { rules: path.into(), data: None, overrides: Vec::new() })?;
    let engine = Engine::new(project.program);
    let entry = engine.entry(&*engine.ground(&NoEvidence)?, Division::EXACT);
    engine.solve([&entry]);
    let catalog = Catalog::new([&entry]);
    let device = Device::choose(if cfg!(feature = "kernels") { DeviceChoice::Cuda } else { DeviceChoice::Cpu })?;
    let (circuits, size) = (Circuits::new(&catalog, &device), entry.layout.logit_count());
    let sample = Sample { number: 0, entry, inputs: Inputs::default(), labels: Vec::new() };
    for batch in batches.iter().map(|batch| batch.parse().unwrap()) {
        let numbers: Vec<_> = (0..batch * size).map(|at| 2.0 * (at as f32).sin()).collect();
        let logits = Tensor::<2>::from_data(TensorData::new(numbers, [batch, size]), &device.recording());
        let step = || {
            let leaf = logits.clone().detach().require_grad();
            leaf.grad(&circuits.loss(&vec![&sample; batch], leaf.clone()).unwrap().backward()).unwrap()
        };
        let read = |gradient: Tensor<2>| gradient.into_data().iter::<f32>().take(size).collect::<Vec<_>>();
        let (first_gradient, start, mut calls) = (read(step()), Instant::now(), 0);
        while start.elapsed().as_secs_f64() < 1.0 {
            read(step());
            calls += 1;
        }
        let rate = (calls * batch) as f64 / start.elapsed().as_secs_f64();
        println!("{}", json!({ "samples_per_second": rate, "first_gradient": first_gradient }));
    }
    Ok(())
}
