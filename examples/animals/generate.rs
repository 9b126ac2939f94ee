//! Writes this folder's synthetic table: `cargo run --release --example animals -- DIR [ROWS]`.

use std::path::PathBuf;
use std::{env, fs, io};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

const TRAINING_ROWS: usize = 600;
const HEADER: &str = "habitat,legs,weight_kg,body_celsius,kind,flies,swims,lays_eggs,dangerous\n";

fn main() -> io::Result<()> {
    let mut arguments = env::args().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or_else(|| io::Error::other("usage: animals DIR [ROWS]"))?);
    let rows = arguments.next().map_or(Ok(TRAINING_ROWS), |count| count.parse()).map_err(io::Error::other)?;
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    fs::create_dir_all(&folder)?;
    for (name, count) in [("train.csv", rows), ("test.csv", rows / 2)] {
        fs::write(folder.join(name), HEADER.to_owned() + &(0..count).map(|_| sighting(&mut rng)).collect::<String>())?;
    }
    Ok(())
}

fn sighting(rng: &mut Pcg64Mcg) -> String {
    // Each kind's habitats, numbers of legs, range of log weight and typical temperature.
    let kinds: [(_, &[_], &[_], _, _); 4] = [
        ("mammal", &["forest", "forest", "desert", "river", "sea"], &[4], -1.0..6.0, 37.0),
        ("bird", &["forest", "forest", "desert", "river", "sea"], &[2], -3.0..3.5, 40.0),
        ("fish", &["river", "sea"], &[0], -3.0..5.0, 18.0),
        ("reptile", &["forest", "desert", "desert", "river"], &[0, 4, 4], -2.0..5.0, 27.0),
    ];
    let (kind, habitats, legs, log_weights, celsius) = kinds.choose(rng).expect("there are kinds").clone();
    let (habitat, legs) = (habitats[rng.random_range(0..habitats.len())], legs[rng.random_range(0..legs.len())]);
    let weight = f64::exp(rng.random_range(log_weights));
    let flies = kind == "bird" && weight < 12.0;
    let swims = kind == "fish" || rng.random_bool(if matches!(habitat, "river" | "sea") { 0.95 } else { 0.05 });
    let dangerous = rng.random_bool(if weight > 40.0 || kind == "reptile" && legs == 0 { 0.9 } else { 0.03 });
    // Observers often fail to count legs or to take a temperature.
    let legs = if rng.random_bool(0.25) { String::new() } else { legs.to_string() };
    let celsius =
        if rng.random_bool(0.25) { String::new() } else { format!("{:.1}", celsius + rng.random_range(-6.0..6.0)) };
    let flags = [flies, swims, kind != "mammal", dangerous].map(|flag| if flag { "yes" } else { "no" }).join(",");
    format!("{habitat},{legs},{weight:.2},{celsius},{kind},{flags}\n")
}
