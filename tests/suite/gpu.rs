//! The GPU against the CPU. Every layer here is too narrow for TF32.

use lensr::nn::{Device, DeviceChoice};

use crate::losses::{FORMS, STREETS, assert_same_weights, prepare, street, trained_weights};

fn gpu() -> Device {
    Device::choose(DeviceChoice::Cuda).unwrap()
}

fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let gap: f32 = found.iter().zip(expected).map(|(found, expected)| (found - expected).powi(2)).sum();
    (gap / expected.iter().map(|number| number * number).sum::<f32>()).sqrt()
}

#[test]
#[ignore = "needs a GPU"]
fn one_step_has_the_same_loss_and_gradients() {
    let mut failures = Vec::new();
    for (rules, form) in STREETS.into_iter().flat_map(|rules| FORMS.map(|form| (rules, form))) {
        // An embedder that has taken steps shows its backward pass and the optimiser too, which magnifies rounding.
        let trained = form.contains(&"train.logic=embedding").then_some(("embedder.steps=3", 1e-3));
        for (steps, tolerance) in [("embedder.steps=0", 1e-4)].into_iter().chain(trained) {
            let project = street(rules, &[form, &[steps, "embedder.channels=20"]].concat());
            let [expected, found] = [Device::cpu(), gpu()].map(|device| {
                let (training, embedder, mlp) = prepare(&project, &device);
                let logic = training.logic_loss(embedder.as_ref(), &device);
                let samples: Vec<_> = training.samples[..32].iter().collect();
                let gradients = logic.gradients(0.5, &*mlp, &samples).into_iter().map(|(_, gradient)| gradient);
                gradients.chain([vec![logic.value(0.5, &*mlp, &samples)]]).collect::<Vec<_>>()
            });
            let errors = found.iter().zip(&expected).map(|(found, expected)| relative_error(found, expected));
            let error = errors.map(f32::abs).max_by(f32::total_cmp).unwrap();
            println!("{rules} {form:?} {steps}: largest relative error {error:.1e}");
            failures.extend(error.total_cmp(&tolerance).is_gt().then_some((rules, form, steps)));
        }
    }
    assert_eq!(failures, []);
}

/// With dropout, learned weights, validation and saving.
#[test]
#[ignore = "needs a GPU"]
fn an_epoch_trains_the_same_weights() {
    for form in &FORMS[..5] {
        for (rules, more) in [
            (STREETS[0], "model.class_dropout=0.2"),
            (STREETS[1], "data.train=test.jsonl"),
            ("examples/animals/rules.lensr", "train.learn_weights=true"),
        ] {
            let overrides = [form, &[more, "model.hidden=[20, 9]", "model.input_dropout=0.1"][..]].concat();
            let [expected, found] = [Device::cpu(), gpu()].map(|device| trained_weights(rules, &overrides, &device));
            assert_same_weights(&found, &expected, &overrides);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn auto_takes_the_gpu_only_for_wide_layers() {
    let auto = Device::choose(DeviceChoice::Auto).unwrap();
    for (hidden, is_gpu) in [(vec![512], false), (vec![1024, 1024], true)] {
        let mut settings = street(STREETS[0], &[]).program.settings;
        let Some(lensr::lang::settings::ModelKind::Mlp(model)) = settings.model.as_mut().map(|it| &mut it.kind) else {
            panic!("the example trains an MLP");
        };
        model.layers.hidden = hidden;
        assert_eq!(auto.for_model(&settings, &lensr::base::progress::Silent).is_gpu(), is_gpu);
    }
}
