//! Writes this folder's synthetic notes: `cargo run --release --example notes -- DIR [NOTES]`.

use std::path::PathBuf;
use std::{env, fs, io};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::json;

const NOTES: usize = 240;

/// Some words belong to two subjects.
const SUBJECTS: [(&str, &str); 4] = [
    ("cooking", "oven,olive oil,garlic,dough,simmer,recipe,butter,roast,salt,pepper,basil,pot,scales,knife,sauce"),
    ("sailing", "mast,harbour,anchor,tide,keel,rudder,crew,wind,knot,deck,salt,bow,bridge,rope,chart"),
    ("gardening", "compost,seedling,prune,soil,weeds,spade,bloom,hedge,basil,pepper,pot,roots,frost,mulch,greenhouse"),
    ("music", "violin,chord,rehearsal,tempo,melody,choir,piano,concert,bow,bridge,scales,wind,tune,rhythm,solo"),
];
const FILLER: [&str; 10] = ["today", "morning", "friend", "plan", "week", "good", "idea", "try", "the", "and"];

fn main() -> io::Result<()> {
    let mut arguments = env::args().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or_else(|| io::Error::other("usage: notes DIR [NOTES]"))?);
    let count = arguments.next().map_or(Ok(NOTES), |count| count.parse()).map_err(io::Error::other)?;
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    let note = |number: usize| {
        let main = number % SUBJECTS.len();
        let mut sentence = |_| {
            let subject = if rng.random_bool(0.8) { main } else { rng.random_range(0..SUBJECTS.len()) };
            let words: Vec<_> = SUBJECTS[subject].1.split(',').collect();
            let mut word = |_| {
                *if rng.random_bool(0.6) { &words[..] } else { &FILLER[..] }.choose(&mut rng).expect("there are words")
            };
            let text = (0..7).map(&mut word).collect::<Vec<_>>().join(" ");
            format!("{}{}.", text[..1].to_uppercase(), &text[1..])
        };
        let text = (0..5).map(&mut sentence).collect::<Vec<_>>().join(" ");
        format!("{}\n", json!({ "id": format!("note-{number}"), "label": SUBJECTS[main].0, "text": text }))
    };
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("notes.jsonl"), (0..count).map(note).collect::<String>())
}
