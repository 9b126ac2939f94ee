//! Numbers the classes and predicates of scene files, against a given list or as they appear.

use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{Checked, Index, Scene, Vocabulary};
use crate::base::diagnostic::{Diagnostic, Severity, closest, counted, listed};
use crate::data::labels::lower_case;
use crate::data::{Labels, Lookup, json};

pub struct Names {
    pub classes: Interner,
    pub predicates: Interner,
}

impl Names {
    pub fn new(classes: Option<Labels>, predicates: Option<Labels>) -> Self {
        Self {
            classes: Interner::new(["class", "object"], classes),
            predicates: Interner::new(["predicate", "relation"], predicates),
        }
    }

    /// Warnings of what has been left out since the last call.
    pub fn take_omissions(&mut self, path: &Path) -> impl Iterator<Item = Diagnostic> {
        [&mut self.classes, &mut self.predicates].into_iter().filter_map(|interner| interner.take_omissions(path))
    }

    /// The final lists, by which the scenes are numbered again.
    pub fn finish(self, files: &mut [Vec<Scene>]) -> Vocabulary {
        let (classes, class_order) = self.classes.finish();
        let (predicates, predicate_order) = self.predicates.finish();
        for scene in files.iter_mut().flatten() {
            let classed = scene.objects.iter_mut().filter(|it| it.known_class().is_some());
            classed.for_each(|it| it.class = class_order[it.class as usize]);
            scene.relations.iter_mut().for_each(|it| it.predicate = predicate_order[it.predicate as usize]);
        }
        Vocabulary { classes, predicates }
    }
}

pub struct Interner {
    /// What a label is, and what has one.
    nouns: [&'static str; 2],
    labels: Labels,
    is_fixed: bool,
    seen: FxHashMap<String, u32>,
    /// How many times each label has been left out.
    omitted: IndexMap<String, usize>,
}

impl Interner {
    fn new(nouns: [&'static str; 2], fixed: Option<Labels>) -> Self {
        let is_fixed = fixed.is_some();
        let labels = fixed.unwrap_or_default();
        Self { nouns, is_fixed, labels, seen: FxHashMap::default(), omitted: IndexMap::new() }
    }

    pub fn index(&mut self, written: &str) -> Checked<u32> {
        self.find(written, |written| written.trim().to_owned())?.map_err(|name| {
            let what = self.nouns[0];
            let name = name.as_str();
            let advice = closest(name, self.labels.names()).map(|label| format!("; did you mean `{label}`?"));
            match name {
                "" => format!("a {what} has an empty name"),
                _ => format!("unknown {what} `{name}`{}", advice.unwrap_or_default()),
            }
        })
    }

    /// For labels that a crowd typed, where `ON` is `on`. One that is empty or not in the list is noted as left out.
    pub fn select(&mut self, written: &str) -> Checked<Option<u32>> {
        let tidy = |written: &str| lower_case(&written.split_whitespace().collect::<Vec<_>>().join(" "));
        match self.find(written, tidy)? {
            Ok(index) => Ok(Some(index)),
            Err(name) => {
                *self.omitted.entry(name).or_default() += 1;
                Ok(None)
            }
        }
    }

    /// For a file that holds places in the list.
    pub fn numbered(&self, Index(index): Index) -> Checked<u32> {
        let what = self.nouns[0];
        let count = self.labels.len();
        u32::try_from(index).ok().filter(|&index| (index as usize) < count).ok_or_else(|| {
            format!("{what} index {index} is out of range: the {what} list has {count} names, counted from 0")
        })
    }

    /// The index, or else the name that has none. `tidy` turns what is written into a name. A format has only one way
    /// to, so the index can be remembered.
    fn find(&mut self, written: &str, tidy: impl Fn(&str) -> String) -> Checked<Result<u32, String>> {
        if let Some(&index) = self.seen.get(written) {
            return Ok(Ok(index));
        }
        let name = tidy(written);
        let index = match self.labels.find(&name) {
            _ if name.is_empty() => return Ok(Err(name)),
            _ if !self.is_fixed => self.labels.push(&name).unwrap_or_else(|index| index),
            Lookup::Found(index) => index,
            Lookup::Missing => return Ok(Err(name)),
            Lookup::Ambiguous(labels) => {
                return Err(format!("the {} `{name}` could be {}", self.nouns[0], listed(labels, "or")));
            }
        };
        self.seen.insert(written.to_owned(), index);
        Ok(Ok(index))
    }

    fn take_omissions(&mut self, path: &Path) -> Option<Diagnostic> {
        let [what, holder] = self.nouns;
        let mut omitted = std::mem::take(&mut self.omitted);
        let total = Some(omitted.values().sum()).filter(|&total| total > 0)?;
        omitted.sort_by(|_, left, _, right| right.cmp(left));
        let commonest = listed(omitted.keys().filter(|name| !name.is_empty()).take(5), "and");
        let why = if commonest.is_empty() { "empty".to_owned() } else { format!("unknown, such as {commonest}") };
        let cause = format!("the {what} of {} is {why}", counted(total, holder));
        let help = if holder == "object" { "they are left out, with their relations" } else { "they are left out" };
        Some(Diagnostic { severity: Severity::Warning, ..json::problem(path, None, &cause, path.into()).help(help) })
    }

    /// The final list, and the place in it of each index handed out. Sorting makes the list
    /// independent of the order of the images.
    fn finish(self) -> (Labels, Vec<u32>) {
        let mut names = self.labels.names().to_vec();
        if !self.is_fixed {
            names.sort();
        }
        let labels = Labels::from(names);
        let order = self.labels.names().iter().filter_map(|name| labels.exact(name)).collect();
        (labels, order)
    }
}
