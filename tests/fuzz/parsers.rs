//! Each parser as a function of bytes, for the fuzzers and the property tests alike.
//!
//! A parser may refuse its input, but must not panic, and what it accepts must be usable.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use lensr::base::diagnostic::{Error, Result, render};
use lensr::base::source::Source;
use lensr::data::scenes::{self, Format};
use lensr::data::table::{self, Kind};
use lensr::data::text::{self, Sentences, Texts};
use lensr::data::{ColumnId, Labels, WordVectors};
use lensr::lang::settings::Settings;
use lensr::lang::{Modules, check, standard_module};
use tempfile::TempDir;

/// Divides the input of a format that has several files.
const NEXT_FILE: u8 = b'|';

thread_local!(static SCRATCH: TempDir = tempfile::tempdir().unwrap());

fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = SCRATCH.with(|folder| folder.path().join(name));
    fs::write(&path, bytes).unwrap();
    path
}

fn labels(names: &[&str]) -> Labels {
    names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>().into()
}

/// Parses and checks a program, and reads its first line as an argument of `--set` too.
pub fn rules(bytes: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    let overrides = Vec::from_iter(lensr::lang::syntax::parse_override(text.lines().next().unwrap_or_default()).ok());
    let mut diagnostics = Vec::new();
    let loader = |key: &str| standard_module(key).ok_or(ErrorKind::NotFound.into());
    let modules = Modules::load("rules.lensr", Source::new("rules.lensr", text), &loader, &mut diagnostics);
    let settings = Settings::read(&modules, &overrides, &mut diagnostics);
    let schema = if settings.scenes().is_some() {
        scenes::schema(Some(&labels(&["person", "hat", "Hat"])), Some(&labels(&["wear", "next to", "in"])))
    } else if settings.text().is_some() {
        text::schema(&["goal".to_owned()], modules.names(), None)
    } else {
        settings.table().map(|_| table::schema(None)).unwrap_or_default()
    };
    let program = check(&modules, settings, schema, &mut diagnostics);
    assert_eq!(render(&diagnostics, false).is_empty(), diagnostics.is_empty());
    assert!(program.is_some() || diagnostics.iter().any(|it| it.is_error()), "a program is refused without an error");
    program.map(drop).ok_or(Error { diagnostics })
}

pub fn dimacs(bytes: &[u8]) -> Result<()> {
    let cnf =
        lensr::compile::cnf::parse_dimacs(Path::new("formula.cnf"), &String::from_utf8_lossy(bytes), &mut Vec::new())?;
    assert!(cnf.clauses().flatten().all(|literal| literal.var().index() < cnf.variable_count()));
    Ok(())
}

pub fn formulas(bytes: &[u8]) -> Result<()> {
    let (formulas, names) = lensr::entail::parse_formulas(Path::new("formulas.txt"), &String::from_utf8_lossy(bytes))?;
    for (_, formula) in formulas {
        assert!(formula.variables.iter().all(|&name| name < names) && formula.circuit().edge_count() > 0);
        assert!(formula.prop().variables().iter().all(|variable| variable.index() < formula.variables.len()));
    }
    Ok(())
}

pub fn delimited(bytes: &[u8]) -> Result<()> {
    rows(file("table.csv", bytes))
}

pub fn arff(bytes: &[u8]) -> Result<()> {
    rows(file("table.arff", bytes))
}

fn rows(path: PathBuf) -> Result<()> {
    let (files, header) = table::read(&[path], None, &Default::default())?;
    for (column, kind) in header.kinds.iter().enumerate() {
        let column = ColumnId::new(column);
        for row in files[0].iter().filter(|row| row.check(column).is_ok() && !row.cell(column).is_nan()) {
            let cell = row.cell(column);
            match kind {
                Kind::Number | Kind::Date | Kind::Text => assert!(cell.is_finite()),
                Kind::Truth => assert!(cell == 0.0 || cell == 1.0),
                Kind::Categories(labels) | Kind::Values(labels) => assert!((cell as usize) < labels.len()),
                Kind::Classes(_) => _ = header.hierarchy.as_ref().unwrap().implied(row.text(column).unwrap()),
            }
        }
    }
    Ok(())
}

/// Tries every format, and succeeds if one does.
pub fn scenes(bytes: &[u8]) -> Result<()> {
    let paths = [file("scenes.data", bytes)];
    let read = |format| {
        let list = || (format == Format::Vrd).then(|| labels(&["first", "second"]));
        let (files, vocabulary) = scenes::read(&paths, format, list(), list())?;
        for scene in &files[0] {
            for object in &scene.objects {
                let [left, top, right, bottom] = object.edges;
                assert!(left <= right && top <= bottom && ((right - left) * (bottom - top)).is_finite());
                assert!((0.0..=1.0).contains(&object.score) && (object.class as usize) < vocabulary.classes.len());
            }
            assert!(scene.pairs.iter().flatten().all(|&object| (object as usize) < scene.objects.len()));
            assert!(scene.relations.iter().all(|it| (it.predicate as usize) < vocabulary.predicates.len()));
        }
        Ok(())
    };
    Format::NAMES.iter().map(|&(_, format)| read(format)).reduce(Result::or).unwrap()
}

pub fn vectors(bytes: &[u8]) -> Result<()> {
    let wanted = ["hat", "traffic light"].map(str::to_owned);
    let words = WordVectors::read(&file("vectors.txt", bytes), &wanted)?;
    assert!(wanted.iter().filter_map(|label| words.of(label)).all(|vector| vector.len() == words.dimension));
    Ok(())
}

/// Tries JSON Lines and CSV, and succeeds if either does.
pub fn documents(bytes: &[u8]) -> Result<()> {
    let path = file("documents.data", bytes);
    let read = |format| Texts::read(&path, Some(format), Sentences::Unicode).map(|texts| assert_coherent(&texts));
    read(text::Format::Jsonl).or(read(text::Format::Csv))
}

pub fn logiclda(bytes: &[u8]) -> Result<()> {
    let mut parts = bytes.split(|&byte| byte == NEXT_FILE);
    let [rules, ..] = ["rules", "vocab", "words", "docs", "sent", "doclabel", "alpha", "beta"]
        .map(|extension| file(&format!("base.{extension}"), parts.next().unwrap_or_default()));
    let texts = text::logiclda::read_texts(&rules.with_extension("")).map(|texts| assert_coherent(&texts));
    let mut problems = Vec::new();
    lensr::lang::syntax::parse(&Source::new("translation", text::logiclda::translate(&rules)?), &mut problems);
    assert_eq!(problems, []);
    texts
}

fn assert_coherent(texts: &Texts) {
    assert!(texts.tokens.iter().all(|&word| (word as usize) < texts.spellings.len()));
    assert!(texts.sentence_ends.is_sorted() && texts.sentence_ends.last().unwrap_or(&0) == &texts.tokens.len());
    assert!(texts.documents.is_sorted_by_key(|document| document.end));
    assert!(texts.documents.iter().all(|document| document.end <= texts.sentence_ends.len()));
    assert_eq!(texts.fields()[0].name, "label");
}
