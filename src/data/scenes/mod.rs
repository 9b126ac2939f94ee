//! Scenes: images given as classed boxes and the relations between them.

mod coco;
mod gqa;
mod graph;
mod jsonl;
mod keys;
mod names;
mod open_images;
mod stream;
mod visual_genome;
mod vrd;

use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
pub use keys::{CLASS_KEY, Keys, ObjectFacts, ObjectLabel, Written, is_further_key};
use names::Names;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::{Cells, Column, ColumnId, ColumnKind, EDGES, Example, Labels, Naming, Schema, Sort, SortId, Values};
use crate::base::diagnostic::{Diagnostic, Error, Result, Severity};
use crate::base::source::open_text;

pub const OBJECT: SortId = SortId(0);
pub const CLASS: SortId = SortId(1);
pub const PREDICATE: SortId = SortId(2);

const CLASS_COLUMN: ColumnId = ColumnId(0);
pub const PRESENT: ColumnId = ColumnId(1);
/// The class, the presence and the edges. The columns of `given`s follow them.
pub const BUILT_IN_COLUMNS: usize = 6;

/// The class of an object that has none, which only a program that predicts classes can take.
pub const NO_CLASS: u32 = u32::MAX;

/// Far beyond any image, and small enough that areas and their ratios stay finite.
const MAX_COORDINATE: f64 = 1e12;

/// The error is the cause alone. Whoever knows the file and the image adds them.
type Checked<T> = std::result::Result<T, String>;

/// A place in a list, which an export through floating point writes as `1.0`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Index(i64);

impl TryFrom<f64> for Index {
    type Error = String;

    fn try_from(number: f64) -> Checked<Self> {
        if number.fract() == 0.0 {
            Ok(Self(number as i64))
        } else {
            Err(format!("the index {number} is not a whole number"))
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    pub id: String,
    pub objects: Vec<Object>,
    /// The annotations as given, repeats included.
    pub relations: Vec<Relation>,
    /// The annotated pairs and those asked about without an answer, in order of first mention.
    pub pairs: Vec<[u32; 2]>,
    /// False when the file gives no `relations`, as opposed to an empty list.
    pub is_labelled: bool,
    pub written: Option<Box<Written>>,
    pub given: Option<Box<ObjectFacts>>,
    /// The JSON text of the image's `scores`, which are another model's output.
    pub scores: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Object {
    /// It may be [`NO_CLASS`].
    pub class: u32,
    /// Left, top, right and bottom, with y growing downward.
    pub edges: [f64; 4],
    /// The probability that the object is there: 1 unless it is a detection.
    pub score: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation {
    pub pair: [u32; 2],
    pub predicate: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    pub classes: Labels,
    pub predicates: Labels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Jsonl,
    Vrd,
    VisualGenome,
    Gqa,
    OpenImages,
    Coco,
}

impl Format {
    pub const NAMES: &[(&str, Self)] = &[
        ("jsonl", Self::Jsonl),
        ("vrd", Self::Vrd),
        ("visual_genome", Self::VisualGenome),
        ("gqa", Self::Gqa),
        ("open_images", Self::OpenImages),
        ("coco", Self::Coco),
    ];

    /// What people call it, and whether text from the start of a file looks like it.
    fn recognise(self, start: &str) -> (&'static str, bool) {
        let has = |key: &str| start.contains(&format!("\"{key}\":"));
        match self {
            Self::Jsonl => ("JSON Lines", has("class") && has("box")),
            Self::Vrd => ("VRD", has("predicate") && has("bbox")),
            Self::VisualGenome => ("Visual Genome", has("relationships") && has("predicate")),
            Self::Gqa => ("GQA", start.contains("\"objects\":{")),
            Self::OpenImages => ("Open Images", start.contains("LabelName1")),
            Self::Coco => ("COCO", has("category_id") || has("file_name") || has("licenses")),
        }
    }
}

/// Reads each file. A list of labels that is not given is collected from all the files and sorted.
///
/// A published data set has more labels than any one project wants. There, what a given list lacks is left out with a
/// warning, whereas in JSON Lines it is an error.
pub fn select(
    paths: &[PathBuf],
    format: Format,
    [classes, predicates]: [Option<Labels>; 2],
    keys: &Keys,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(Vec<Vec<Scene>>, Vocabulary)> {
    let read = |path, names: &mut Names| match format {
        Format::Jsonl => jsonl::read(path, names, keys),
        Format::Vrd => vrd::read(path, names),
        Format::VisualGenome => visual_genome::read(path, names),
        Format::Gqa => gqa::read(path, names),
        Format::OpenImages => open_images::read(path, names),
        Format::Coco => coco::read(path, names),
    };
    let mut names = Names::new(classes, predicates);
    let mut files = Vec::new();
    for path in paths {
        files.push(read(path, &mut names).map_err(|error| suggest_format(path, format, error))?);
        warnings.extend(names.take_omissions(path));
    }
    let vocabulary = names.finish(&mut files);
    Ok((files, vocabulary))
}

/// As [`select`], but to leave anything out is an error.
pub fn read(
    paths: &[PathBuf],
    format: Format,
    classes: Option<Labels>,
    predicates: Option<Labels>,
) -> Result<(Vec<Vec<Scene>>, Vocabulary)> {
    let mut diagnostics = Vec::new();
    let read = select(paths, format, [classes, predicates], &Keys::default(), &mut diagnostics)?;
    diagnostics.iter_mut().for_each(|it| (it.severity, it.help) = (Severity::Error, None));
    if diagnostics.is_empty() { Ok(read) } else { Err(Error { diagnostics }) }
}

/// Points out that a file which could not be read looks like another format.
fn suggest_format(path: &Path, tried: Format, mut error: Error) -> Error {
    let mut start = Vec::new();
    let _ = open_text(path).and_then(|file| file.take(1 << 14).read_to_end(&mut start));
    let start: String = String::from_utf8_lossy(&start).split_whitespace().collect();
    let likely = Format::NAMES.iter().find(|(_, format)| format.recognise(&start).1);
    if let (Some((key, likely)), (tried, false)) = (likely, tried.recognise(&start)) {
        let help = format!("this looks like {}, not {tried}: set the format to `{key}`", likely.recognise("").0);
        error.diagnostics[0].help = Some(help);
    }
    error
}

/// With no labels for a sort, any name passes as one.
pub fn schema(classes: Option<&Labels>, predicates: Option<&Labels>) -> Schema {
    let labels = |labels: Option<&Labels>| labels.cloned().map_or(Values::Unknown, Values::Labels);
    let sorts = [
        ("Object", Values::Entities { kind: Some(CLASS_COLUMN), has_neighbours: false }),
        ("Class", labels(classes)),
        ("Predicate", labels(predicates)),
    ];
    let columns = [("class", ColumnKind::Value(CLASS)), ("present", ColumnKind::Truth)];
    let columns = columns.into_iter().chain(EDGES.map(|edge| (edge, ColumnKind::Number)));
    let column = |(name, kind): (&str, ColumnKind)| Column {
        name: name.to_owned(),
        arguments: vec![OBJECT],
        kind,
        naming: if kind == ColumnKind::Number { Naming::Field } else { Naming::Exact },
    };
    Schema {
        sorts: sorts.map(|(name, values)| Sort { name: name.to_owned(), values }).into(),
        named_sorts: 3,
        columns: columns.map(column).collect(),
        is_open: false,
        is_reduced: false,
    }
}

impl Scene {
    pub fn new(id: String, objects: Vec<Object>, relations: Option<Vec<Relation>>, asked: &[[u32; 2]]) -> Self {
        let is_labelled = relations.is_some();
        let relations = relations.unwrap_or_default();
        let pairs: IndexSet<_, FxBuildHasher> =
            relations.iter().map(|relation| relation.pair).chain(asked.iter().copied()).collect();
        Self {
            id,
            objects,
            relations,
            pairs: pairs.into_iter().collect(),
            is_labelled,
            written: None,
            given: None,
            scores: None,
        }
    }

    pub fn classes(&self, pair: [u32; 2]) -> [u32; 2] {
        pair.map(|object| self.objects[object as usize].class)
    }
}

impl Example for Scene {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn describe(&self) -> String {
        describe(&self.id)
    }

    fn entity_count(&self, sort: SortId) -> usize {
        self.given.as_ref().filter(|_| sort != OBJECT).map_or(self.objects.len(), |given| given.facts.count(sort))
    }

    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        let object = &self.objects[arguments[0] as usize];
        match column {
            CLASS_COLUMN => object.known_class().map_or(f64::NAN, f64::from),
            PRESENT => object.score,
            _ if column.index() < BUILT_IN_COLUMNS => object.edges[column.index() - 2],
            _ => self.further_fact(column, arguments),
        }
    }

    fn cells(&self, column: ColumnId) -> Option<&Cells> {
        self.given.as_ref()?.facts.cells(column)
    }

    fn pairs(&self) -> &[[u32; 2]] {
        &self.pairs
    }
}

fn describe(id: &str) -> String {
    format!("image `{id}`")
}

impl Object {
    pub fn known_class(&self) -> Option<u32> {
        (self.class != NO_CLASS).then_some(self.class)
    }

    /// `order` is how the file lists a box's edges.
    fn checked(class: u32, edges: [f64; 4], order: &str, score: Option<f64>) -> Checked<Self> {
        let score = score.unwrap_or(1.0);
        if let Some(fault) = box_fault(edges, order) {
            Err(format!("its box {fault}"))
        } else if !(0.0..=1.0).contains(&score) {
            Err(format!("its score is {score}, but a score is a probability from 0 to 1"))
        } else {
            Ok(Self { class, edges, score })
        }
    }

    fn sized(class: u32, [x, y, width, height]: [f64; 4], score: Option<f64>) -> Checked<Self> {
        Self::checked(class, [x, y, x + width, y + height], "x, y, width, height", score)
    }
}

/// What is wrong with a box, if anything. `order` is how the file lists its edges.
pub(crate) fn box_fault(edges: [f64; 4], order: &str) -> Option<String> {
    let [left, top, right, bottom] = edges;
    if edges.iter().any(|edge| edge.abs() > MAX_COORDINATE) {
        Some(format!("has a coordinate beyond {MAX_COORDINATE:e}"))
    } else if right < left {
        Some(format!("has a negative width: left is {left} and right is {right} (boxes are {order})"))
    } else if bottom < top {
        Some(format!("has a negative height: top is {top} and bottom is {bottom} (boxes are {order})"))
    } else {
        None
    }
}
