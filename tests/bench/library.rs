//! The seconds that the Rust library takes to ground the scenes of `scale.py` and pass over them once, 128 at a
//! time: `cargo bench --bench library -- JOB FOLDER`. The job is a logic loss, or `predict`.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use lensr::{Logic, Logits, Object, Rules, Setup};
use rayon::prelude::*;
use serde::Deserialize;

#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Scene {
    objects: Vec<Thing>,
    relations: Vec<(u32, String, u32)>,
}

#[derive(Deserialize)]
struct Thing {
    class: String,
    r#box: [f64; 4],
}

fn main() -> lensr::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let [job, folder] = &arguments[..] else {
        eprintln!("usage: library JOB FOLDER");
        return Ok(());
    };
    let lines = std::fs::read_to_string(Path::new(folder).join("scenes.jsonl")).unwrap();
    let scenes: Vec<Scene> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let (start, rules) = (Instant::now(), Rules::open(Path::new(folder).join("jsonl.lensr"), Setup::default())?);
    let ground = |scene: &Scene| {
        let objects: Vec<_> = scene.objects.iter().map(|it| Object::new(&*it.class, it.r#box)).collect();
        let pairs = BTreeSet::from_iter(scene.relations.iter().map(|&(subject, _, object)| [subject, object]));
        rules.scene(&objects, Some(&Vec::from_iter(pairs)))
    };
    let grounded = scenes.par_iter().map(ground).collect::<lensr::Result<Vec<_>>>()?;
    let (grounded, width) = (Vec::from_iter(&grounded), rules.predicts()[0].values.len());
    let logic = Logic::NAMES.iter().find(|(name, _)| name == job).map(|&(_, logic)| logic);
    let loss = logic.map(|it| if it == Logic::Embedding { rules.embedding_loss(&grounded) } else { rules.loss(it) });
    let (loss, numbers) = (loss.transpose()?, Vec::from_iter((0..128 * 20 * width).map(|at| (at as f32).sin())));
    for batch in grounded.chunks(128) {
        let shape = [batch.iter().map(|scene| scene.pairs().len()).sum(), width];
        let logits = [Logits::new(&numbers[..shape[0] * width], &shape)];
        let labels = Vec::from_iter((0..shape[0]).map(|row| (row % width) as i64));
        let labels = Vec::from_iter((logic == Some(Logic::Conditioned)).then_some(&labels[..]));
        match &loss {
            Some(loss) => drop(black_box(loss.of(batch, &logits, &labels)?)),
            None => drop(black_box(rules.predict(batch, &logits)?)),
        }
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
