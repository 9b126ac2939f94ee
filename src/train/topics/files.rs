//! The tables that are saved beside a topic model.

use std::fmt::Write;

use super::model::TopicModel;
use crate::topics::Topic;

pub struct Assignment<'a> {
    pub id: &'a str,
    /// θ.
    pub shares: Vec<f64>,
    /// Of each token.
    pub topics: &'a [Topic],
}

/// A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe.
fn as_text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.to_owned() }
}

fn csv<'a>(model: &TopicModel, heading: &str, rows: impl Iterator<Item = (&'a str, &'a [f64])>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let names = [heading].into_iter().chain(model.topic_names().iter().map(String::as_str));
    writer.write_record(names.map(as_text)).expect("writing to memory cannot fail");
    for (name, shares) in rows {
        writer
            .serialize((as_text(name), shares.iter().map(|&share| share as f32).collect::<Vec<_>>()))
            .expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

pub fn tables(model: &TopicModel, documents: &[Assignment]) -> Vec<(String, Vec<u8>)> {
    let phi = model.priors.phi(&model.word_counts, false);
    let words = phi.chunks(model.priors.topic_count()).enumerate().map(|(word, shares)| (model.spelling(word), shares));
    let documents = documents.iter().map(|document| (document.id, document.shares.as_slice()));
    vec![
        ("topic_words.csv".to_owned(), csv(model, "word", words)),
        ("document_topics.csv".to_owned(), csv(model, "document", documents)),
    ]
}

/// `.phi`, `.theta`, `.sample` and `.topics`, as LogicLDA writes them.
pub fn logiclda(model: &TopicModel, documents: &[Assignment]) -> Vec<(String, Vec<u8>)> {
    let size = model.priors.topic_count();
    let phi = model.priors.phi(&model.word_counts, false);
    let line = |shares: &mut dyn Iterator<Item = &f64>| {
        shares.map(|&share| format!("{:e}", share as f32)).collect::<Vec<_>>().join(" ") + "\n"
    };
    let mut sample = String::new();
    let mut topics = String::new();
    for (count, topic) in (1..).zip(documents.iter().flat_map(|document| document.topics)) {
        let _ = write!(sample, "{topic} {}", if count % 1000 == 0 { "\n" } else { "" });
    }
    for topic in 0..size {
        let _ = writeln!(topics, "\nTopic {topic}");
        for word in model.ranked_words(|word| phi[word * size + topic]) {
            let _ = writeln!(topics, "{} = {:.4}", model.spelling(word), phi[word * size + topic]);
        }
    }
    let files = [
        ("phi", (0..size).map(|topic| line(&mut phi[topic..].iter().step_by(size))).collect()),
        ("theta", documents.iter().map(|document| line(&mut document.shares.iter())).collect()),
        ("sample", sample),
        ("topics", topics),
    ];
    let base = std::path::Path::new(&model.origin.sources[0].0).file_stem().unwrap_or_default().to_string_lossy();
    files.map(|(extension, text)| (format!("{base}.{extension}"), text.into_bytes())).into()
}
