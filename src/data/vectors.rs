//! Word vectors in GloVe's text form, or word2vec's, which adds a line of counts.

use std::io::BufRead;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::json::problem;
use super::labels::lower_case;
use crate::base::diagnostic::{Diagnostic, Place, Result};
use crate::base::source::open_text;

#[derive(Clone, Debug, Default)]
pub struct WordVectors {
    pub dimension: usize,
    vectors: FxHashMap<String, Vec<f32>>,
}

impl WordVectors {
    /// Streams the file and keeps only what `labels` need, since such files run to gigabytes.
    pub fn read<'a>(path: &Path, labels: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let wanted = labels.into_iter().flat_map(|label| words(label).chain([phrase(label)]));
        // Whether the vector kept so far came from a lower-case entry, which beats any other.
        let mut settled: FxHashMap<String, bool> = wanted.map(|word| (word, false)).collect();
        let mut kept = Self::default();
        let lines = open_text(path).map_err(|error| Diagnostic::io(path, "read", &error))?.split(b'\n');
        for (index, line) in lines.enumerate() {
            let line = line.map_err(|error| Diagnostic::io(path, "read", &error))?;
            // Published files hold a few words in broken UTF-8, which no label can match.
            let line = String::from_utf8_lossy(&line);
            let fail = |cause: String| problem(path, None, &cause, Place::in_file(path, index + 1, 1));
            if line.trim().contains('\r') && kept.dimension == 0 {
                return Err(fail("its lines end in carriage returns alone; save it with line feeds".to_owned()).into());
            }
            let mut fields = line.split_ascii_whitespace();
            let Some(word) = fields.next() else { continue };
            if kept.dimension == 0 {
                kept.dimension = fields.clone().count();
                if kept.dimension == 1 && word.parse::<usize>().is_ok() {
                    kept.dimension = fields.next().and_then(|count| count.parse().ok()).unwrap_or(0);
                    continue;
                }
                numbers(word, fields.clone()).map_err(fail)?;
            }
            let folded = lower_case(word);
            let Some(settled) = settled.get_mut(&folded).filter(|settled| !**settled) else { continue };
            let found = fields.clone().count();
            // Some entries are phrases with spaces, such as "at name@domain.com".
            if found > kept.dimension && fields.clone().next().is_some_and(|next| next.parse::<f32>().is_err()) {
                continue;
            }
            if found != kept.dimension {
                return Err(fail(format!(
                    "`{word}` has {found} numbers, but the file's vectors have {}",
                    kept.dimension
                ))
                .into());
            }
            *settled = folded == word;
            if *settled || !kept.vectors.contains_key(&folded) {
                kept.vectors.insert(folded, numbers(word, fields).map_err(fail)?);
            }
        }
        Ok(kept)
    }

    /// The label's own vector, or else the mean over those of its words that have one.
    pub fn of(&self, label: &str) -> Option<Vec<f32>> {
        if let Some(vector) = self.vectors.get(&phrase(label)) {
            return Some(vector.clone());
        }
        let known: Vec<_> = words(label).filter_map(|word| self.vectors.get(&word)).collect();
        let mean = |at: usize| known.iter().map(|vector| vector[at]).sum::<f32>() / known.len() as f32;
        (!known.is_empty()).then(|| (0..self.dimension).map(mean).collect())
    }
}

fn numbers<'a>(word: &str, fields: impl Iterator<Item = &'a str>) -> std::result::Result<Vec<f32>, String> {
    let number = |field: &str| {
        let number = field.parse().ok().filter(|number: &f32| number.is_finite());
        number.ok_or_else(|| format!("the vector of `{word}` holds `{field}`, which is not a finite number"))
    };
    let vector: Vec<f32> = fields.map(number).collect::<std::result::Result<_, _>>()?;
    if vector.is_empty() {
        return Err("expected a word and its numbers, separated by spaces".to_owned());
    }
    Ok(vector)
}

fn words(label: &str) -> impl Iterator<Item = String> {
    label.split([' ', '_']).filter(|word| !word.is_empty()).map(lower_case)
}

fn phrase(label: &str) -> String {
    lower_case(label).replace(' ', "_")
}
