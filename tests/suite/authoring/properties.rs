//! Each parser on seeded damage to the fuzzers' samples: it accepts what is usable, or names the file.

#[path = "../../fuzz/parsers.rs"]
mod parsers;

use std::cell::Cell;
use std::fs;

use lensr::base::diagnostic::{Diagnostic, Result};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;

use crate::support::{cases, repository};

/// What tends to upset a parser.
const SCRAPS: [&[u8]; 24] = [
    b"",
    b"\n",
    b"\r",
    b" ",
    b",",
    b";",
    b"\"",
    b"'",
    b"`",
    b"(",
    b"{",
    b"[",
    b"}",
    b"-",
    b"/",
    b"\\",
    b"\0",
    b"\xff",
    b"0",
    b"1e999",
    b"NaN",
    b"99999999999999999999",
    "İ".as_bytes(),
    "語".as_bytes(),
];

/// Replaces a few bytes by a scrap, or by a stretch from elsewhere in the sample.
fn damaged(samples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let edit = (any::<Index>(), 0..6_usize, select(&SCRAPS[..]), proptest::option::of((any::<Index>(), 1..30_usize)));
    (select(samples), proptest::collection::vec(edit, 1..4)).prop_map(|(sample, edits)| {
        let mut bytes = sample.clone();
        for (at, length, scrap, stretch) in edits {
            let at = at.index(bytes.len() + 1);
            let stretch = stretch.map(|(from, length)| (&sample[from.index(sample.len())..], length));
            let new = stretch.map_or(scrap, |(rest, length)| &rest[..length.min(rest.len())]);
            bytes.splice(at..bytes.len().min(at + length), new.iter().copied());
        }
        bytes
    })
}

fn withstands_damage(name: &str, parse: fn(&[u8]) -> Result<()>) {
    let folder = fs::read_dir(repository("tests/fuzz/seeds").join(name)).unwrap();
    let mut samples: Vec<_> = folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    samples.sort();
    samples.iter().for_each(|sample| parse(sample).unwrap_or_else(|error| panic!("{error}")));
    let (accepted, refused) = (Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(cases(1000)).run(&damaged(samples), |bytes| {
        let Err(error) = parse(&bytes) else {
            accepted.update(|count| count + 1);
            return Ok(());
        };
        refused.update(|count| count + 1);
        prop_assert!(error.diagnostics.iter().any(Diagnostic::is_error));
        prop_assert!(error.diagnostics.iter().all(|it| it.place.file().is_some()), "{error}");
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > 0 && refused.get() > 0, "{accepted:?} accepted and {refused:?} refused");
}

macro_rules! test_each {
    ($($parser:ident),*) => {$(
        #[test]
        fn $parser() {
            withstands_damage(stringify!($parser), parsers::$parser);
        }
    )*};
}

test_each!(rules, dimacs, formulas, delimited, arff, scenes, vectors, documents, logiclda);
