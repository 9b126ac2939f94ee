//! The files of LogicLDA, the Fold·all authors' program. They share a base name.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Document, Texts};
use crate::base::diagnostic::{Diagnostic, Place, Result};
use crate::base::source::lines;
use crate::data::json::{problem, text};

pub fn file(base: &Path, extension: &str) -> PathBuf {
    let mut name = base.as_os_str().to_owned();
    name.push(format!(".{extension}"));
    name.into()
}

fn error(path: &Path, cause: &str) -> Diagnostic {
    problem(path, None, cause, path.into())
}

/// Each line that is not empty, as numbers that `accepts`.
fn rows<T: FromStr>(path: &Path, expected: &str, accepts: impl Fn(&T) -> bool) -> Result<Vec<Vec<T>>> {
    let row = |(line, text): (usize, &str)| {
        let wrong = |field: &str| {
            problem(path, None, &format!("expected {expected}, found `{field}`"), Place::in_file(path, line + 1, 1))
                .into()
        };
        text.split_whitespace().map(|field| field.parse().ok().filter(&accepts).ok_or_else(|| wrong(field))).collect()
    };
    lines(&text(path)?).enumerate().filter(|(_, line)| !line.trim().is_empty()).map(row).collect()
}

fn integers(path: &Path, count: Option<usize>, below: usize) -> Result<Vec<usize>> {
    let numbers = rows(path, &format!("an index below {below}"), |&number| number < below)?.concat();
    match count.filter(|&count| count != numbers.len()) {
        Some(count) => {
            Err(error(path, &format!("it holds {} numbers, where {count} are needed", numbers.len())).into())
        }
        None => Ok(numbers),
    }
}

fn vocabulary(base: &Path) -> Result<Vec<String>> {
    Ok(lines(text(&file(base, "vocab"))?.trim_end()).map(|word| word.trim().to_owned()).collect())
}

/// Its words are spelt `#0`, `#1` and so on, which is how its rules refer to them.
pub fn read_texts(base: &Path) -> Result<Texts> {
    let size = vocabulary(base)?.len();
    let tokens = integers(&file(base, "words"), None, size)?;
    let path = file(base, "docs");
    let count = Some(tokens.len());
    let owners = integers(&path, count, tokens.len().max(1_000_000))?;
    if !owners.is_sorted() {
        return Err(error(&path, "the tokens must be in the order of their documents").into());
    }
    let optional = |extension, count| {
        Some(file(base, extension))
            .filter(|path| path.exists())
            .map(|path| integers(&path, count, usize::MAX))
            .transpose()
    };
    let sentences = optional("sent", count)?.unwrap_or_else(|| owners.clone());
    let document_count = owners.last().map_or(0, |last| last + 1);
    let labels = optional("doclabel", Some(document_count))?;

    let is_end =
        |&end: &usize| end == tokens.len() || (sentences[end], owners[end]) != (sentences[end - 1], owners[end - 1]);
    let sentence_ends: Vec<_> = (1..=tokens.len()).filter(is_end).collect();
    let document = |number: usize| Document {
        id: number.to_string(),
        end: sentence_ends.partition_point(|&end| owners[end - 1] <= number),
        fields: labels.iter().map(|labels| ("label".to_owned(), labels[number].to_string())).collect(),
        nested: Vec::new(),
    };
    let documents = (0..document_count).map(document).collect();
    Ok(Texts {
        spellings: (0..size).map(|word| format!("#{word}")).collect(),
        tokens: tokens.into_iter().map(|word| word as u32).collect(),
        sentence_ends,
        documents,
    })
}

/// What a data set says beyond its text.
#[derive(Clone, Debug)]
pub struct Extras {
    pub spellings: Vec<String>,
    pub alpha: Vec<f64>,
    /// A row for each topic.
    pub beta: Vec<Vec<f64>>,
}

pub fn read_extras(base: &Path) -> Result<Extras> {
    let priors = |extension| {
        rows(&file(base, extension), "a number from 1e-10 to 1e6", |prior: &f64| (1e-10..=1e6).contains(prior))
    };
    let extras = Extras {
        spellings: vocabulary(base)?,
        alpha: priors("alpha")?.into_iter().next().unwrap_or_default(),
        beta: priors("beta")?,
    };
    let topics = extras.alpha.len();
    let words = extras.spellings.len();
    if topics == 0 {
        return Err(error(&file(base, "alpha"), "it should have a number for each topic, but is empty").into());
    }
    if extras.beta.len() != topics || extras.beta.iter().any(|row| row.len() != words) {
        return Err(error(&file(base, "beta"), &format!("it should have a line for each of the {topics} numbers in .alpha, each with a number for the {words} words in .vocab")).into());
    }
    Ok(extras)
}

/// The lensr program that a `.rules` file amounts to.
pub fn translate(path: &Path) -> Result<String> {
    let base = path.with_extension("");
    let extras = read_extras(&base)?;
    let name = base.file_name().unwrap_or_default().to_string_lossy();
    let mut program = format!(
        "use std::topics;\ndata text {{ format: logiclda, train: \"{name}\" }}\nsort Topic = {{ 0..{} }};\n\
         predict topic(Token): one of Topic;\nmodel lda: lda for topic {{}}\ntrain {{ validation: 0 }}\n",
        extras.alpha.len()
    );
    for (line, text) in (1..).zip(lines(&text(path)?)).filter(|(_, text)| !text.trim().is_empty()) {
        let rule = translate_rule(text.trim(), &extras)
            .map_err(|cause| problem(path, Some(&format!("line {line}")), &cause, Place::in_file(path, line, 1)))?;
        let _ = writeln!(program, "rule line_{line} {rule};");
    }
    Ok(program)
}

fn translate_rule(text: &str, extras: &Extras) -> std::result::Result<String, String> {
    // The hyphen of a weight such as 1e-3 separates nothing.
    let mut fields: Vec<String> = Vec::new();
    for field in text.split('-').map(str::trim) {
        match fields.last_mut().filter(|last| last.ends_with(['e', 'E']) && format!("{last}1").parse::<f64>().is_ok()) {
            Some(last) => *last += &format!("-{field}"),
            None => fields.push(field.to_owned()),
        }
    }
    let [sample, step, kind, first, second] = &fields[..] else {
        return Err("expected SAMP-STEP-TYPE-ARG1-ARG2".to_owned());
    };
    let factor = |text: &str| {
        text.parse()
            .ok()
            .filter(|&factor: &f64| factor > 0.0 && factor.is_finite())
            .ok_or(format!("`{text}` is not a positive weight"))
    };
    let index = |text: &str, what: &str, count: usize| {
        text.trim()
            .parse()
            .ok()
            .filter(|&index: &usize| index < count)
            .ok_or(format!("`{text}` is not one of the {count} {what}"))
    };
    let set = |list: &str, item: &dyn Fn(&str) -> std::result::Result<String, String>| {
        list.split(',')
            .map(item)
            .collect::<std::result::Result<Vec<_>, _>>()
            .map(|items| format!("{{ {} }}", items.join(", ")))
    };
    let topics = |list| set(list, &|topic| Ok(index(topic, "topics", extras.alpha.len())?.to_string()));
    let words = |list| {
        set(list, &|term| {
            let words = term
                .trim()
                .split(' ')
                .filter(|word| !word.is_empty() || term.trim().is_empty())
                .map(|word| Ok(format!("#{}", index(word, "words", extras.spellings.len())?)));
            Ok(format!("`{}`", words.collect::<std::result::Result<Vec<_>, String>>()?.join(" ")))
        })
    };
    let (definition, first, second) = match kind.to_lowercase().as_str() {
        "seed" => ("seed", words(first)?, topics(second)?),
        "docseed" | "doc" => ("label_topics", index(first, "labels", usize::MAX)?.to_string(), topics(second)?),
        "cl" => ("cannot_link", words(first)?, words(second)?),
        "ml" => ("must_link", words(first)?, words(second)?),
        "sentexcl" => ("sentence_excludes", topics(first)?, topics(second)?),
        "sentincl" => ("sentence_needs", topics(second)?, topics(first)?),
        _ => {
            return Err(format!(
                "unknown rule type `{kind}`; the types are seed, docseed, cl, ml, sentexcl and sentincl"
            ));
        }
    };
    Ok(format!("weight {}: topics::{definition}({first}, {second})", factor(sample)? * factor(step)?))
}
