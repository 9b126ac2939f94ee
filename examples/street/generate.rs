//! Writes this folder's synthetic scenes: `cargo run --release --example street -- DIR [IMAGES]`.

use std::path::PathBuf;
use std::{env, fs, io};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

const TRAINING_IMAGES: usize = 400;
const CLASSES: [&str; 9] = ["person", "hat", "coat", "bag", "umbrella", "bike", "horse", "tree", "dog"];

fn main() -> io::Result<()> {
    let mut arguments = env::args().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or_else(|| io::Error::other("usage: street DIR [IMAGES]"))?);
    let images = arguments.next().map_or(Ok(TRAINING_IMAGES), |count| count.parse()).map_err(io::Error::other)?;
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    fs::create_dir_all(&folder)?;
    for (name, count) in [("train", images), ("test", images / 4)] {
        let line = |number| format!("{}\n", Street::new(&mut rng, name == "test").to_json(&format!("{name}-{number}")));
        fs::write(folder.join(format!("{name}.jsonl")), (1..=count).map(line).collect::<String>())?;
    }
    Ok(())
}

struct Street<'a> {
    rng: &'a mut Pcg64Mcg,
    is_detected: bool,
    objects: Vec<Value>,
    relations: Vec<Value>,
}

impl<'a> Street<'a> {
    fn new(rng: &'a mut Pcg64Mcg, is_detected: bool) -> Self {
        let mut street = Self { rng, is_detected, objects: Vec::new(), relations: Vec::new() };
        let x = street.rng.random_range(80.0..300.0);
        let first = street.add_person(x);
        if street.rng.random_bool(0.4) {
            let gap = street.rng.random_range(35.0..220.0);
            let second = street.add_person(x + gap);
            if gap < 110.0 {
                let predicate = street.pick(&["talk to", "follow", "follow"]);
                street.relations.push(json!([first, predicate, second]));
            }
        }
        if street.rng.random_bool(0.5) {
            let (class, x) = (street.pick(&["dog", "bike", "bag", "tree"]), street.rng.random_range(40.0..600.0));
            street.add(class, [x, if class == "tree" { 170.0 } else { 340.0 }], [70.0, 70.0]);
        }
        if is_detected && street.rng.random_bool(0.5) {
            // A false detection, placed where a real object might well be.
            let (class, y) = (street.pick(&CLASSES[1..]), street.rng.random_range(170.0..330.0));
            let ghost = street.add(class, [x, y], [40.0, 40.0]);
            street.objects[ghost]["score"] = json!(f64::from(street.rng.random_range(1..15)) / 100.0);
        }
        street
    }

    fn add_person(&mut self, x: f64) -> usize {
        let (y, height) = (self.rng.random_range(230.0..270.0), self.rng.random_range(130.0..190.0));
        let person = self.add("person", [x, y], [0.4 * height, height]);
        let side = self.pick(&[-1.0, 1.0]);
        let (mount, animal) = (self.pick(&["bike", "horse"]), self.pick(&["dog", "horse"]));
        // The chance, predicate and class of each thing about a person, then its centre and size in their heights.
        let things = [
            (0.45, "wear", "hat", [0.0, -0.4], [0.2, 0.12]),
            (0.45, "wear", "coat", [0.0, -0.08], [0.32, 0.4]),
            (0.3, "hold", "bag", [0.22 * side, 0.12], [0.2, 0.2]),
            (0.08, "hold", "hat", [0.26 * side, 0.05], [0.2, 0.12]),
            (0.3, "ride", mount, [0.0, 0.45], [0.9, 0.6]),
            (0.15, "lead", animal, [0.6 * side, 0.3], [0.6, 0.4]),
            (0.1, "push", "bike", [0.5 * side, 0.25], [0.8, 0.5]),
            (0.08, "hold", "umbrella", [0.25 * side, 0.2], [0.12, 0.5]),
            (0.15, "under", "umbrella", [0.05 * side, -0.6], [0.6, 0.25]),
            (0.12, "under", "tree", [0.2 * side, -0.75], [1.2, 0.9]),
        ];
        for (chance, predicate, class, centre, size) in things {
            if self.rng.random_bool(chance) {
                let thing =
                    self.add(class, [x + centre[0] * height, y + centre[1] * height], size.map(|side| side * height));
                self.relations.push(json!([person, predicate, thing]));
            }
        }
        person
    }

    fn add(&mut self, class: &str, [x, y]: [f64; 2], [width, height]: [f64; 2]) -> usize {
        let edges = [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0];
        let edges = edges.map(|edge| (edge + self.rng.random_range(-4.0..4.0)).round() as i32);
        let mut object = json!({ "class": class, "box": edges });
        if self.is_detected {
            object["score"] = json!(f64::from(self.rng.random_range(70..100)) / 100.0);
        }
        self.objects.push(object);
        self.objects.len() - 1
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(self.rng).expect("there are options")
    }

    fn to_json(&self, id: &str) -> Value {
        json!({ "id": id, "objects": self.objects, "relations": self.relations })
    }
}
