//! Prints, as JSON, the circuits and examples that lensr trains on under a program about scenes,
//! so that `training.py` can train on the same: `cargo bench --bench graphs -- FILE.lensr DATA`.

use lensr::base::progress::Silent;
use lensr::base::random::Stream;
use lensr::base::stopwatch::Stopwatch;
use lensr::dataset::Data;
use lensr::engine::Placement;
use lensr::lang::settings::EmbedderForm;
use lensr::nn::embedder::{Layered, Worlds};
use lensr::nn::{Device, Sample, VectorTable};
use lensr::project::{Project, Request};
use lensr::train::{SceneTask, Training};
use serde_json::json;

const WORLDS_A_PART: usize = 2048;

fn main() -> lensr::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let [rules, data] = &arguments[..] else {
        eprintln!("usage: graphs FILE.lensr DATA");
        return Ok(());
    };
    let project = Project::open(&Request { rules: rules.into(), data: Some(data.into()), overrides: Vec::new() })?;
    let training = Training::<SceneTask>::prepare(&project, &Device::cpu(), &Silent, &mut Stopwatch::start())?;
    let (Some(Data::Scenes(data)), EmbedderForm::Gated { hard_cost, .. }) =
        (&project.data, project.program.settings.embedder.form)
    else {
        panic!("the program must be about scenes, with the gated embedder");
    };
    let rng = &mut Stream::Embedder.rng(0);
    let part = |part: Worlds| {
        let worlds: Vec<_> = (0..WORLDS_A_PART).map(|_| part.any(rng)).collect();
        json!({
            "sizes": part.part.sizes,
            "penalties": part.compiled.penalties.iter().map(|&weight| part.capped(weight)).collect::<Vec<_>>(),
            "circuit": Layered::new(&part.compiled.arithmetic),
            "costs": worlds.iter().map(|world| part.cost(world)).collect::<Vec<_>>(),
            "worlds": worlds,
        })
    };
    let parts: Vec<_> = Worlds::of_parts(
        &training.catalog,
        &training.catalog.part_ids().collect::<Vec<_>>(),
        hard_cost,
        &mut Stream::Weights.rng(0),
    )
    .into_iter()
    .map(part)
    .collect();
    let placement = |Placement { part, variables, .. }: &Placement| {
        let variables = variables.iter().map(|(row, partition)| (row.0, &partition.groups));
        json!([training.catalog.index(part), variables.collect::<Vec<_>>()])
    };
    let sample = |Sample { entry, inputs, labels, .. }: &Sample| {
        json!({
            "features": inputs.features,
            "classes": inputs.classes,
            "labels": labels.iter().map(|(row, value)| [row.0, *value]).collect::<Vec<_>>(),
            "placements": entry.placements.iter().map(placement).collect::<Vec<_>>(),
        })
    };
    let (samples, vectors) =
        (training.samples.iter().map(sample), VectorTable::new(&data.words, data.vocabulary.classes.names()).vectors);
    println!(
        "{}",
        json!({ "parts": parts, "samples": samples.collect::<Vec<_>>(), "vectors": vectors, "values": data.vocabulary.predicates.len() })
    );
    Ok(())
}
