//! The names that training will write in the model folder, known before it starts.

use std::path::Path;

use super::{BACKBONE, CHECKPOINT, MANIFEST, REPORT, WEIGHTS};
use crate::data::text::Format;
use crate::lang::settings::Input;
use crate::project::Project;

const TOPIC_FILES: [&str; 3] = ["topics.html", "topic_words.csv", "document_topics.csv"];
const LOGICLDA_OUTPUT_EXTENSIONS: [&str; 4] = ["phi", "theta", "sample", "topics"];

pub fn written_for(project: &Project) -> Vec<String> {
    let settings = &project.program.settings;
    let mut names = Vec::from([MANIFEST, WEIGHTS, CHECKPOINT].map(str::to_owned));
    if let Some(model) = settings.mlp() {
        names.push(REPORT.to_owned());
        names.extend(model.inputs.contains(&Input::Pixels).then(|| BACKBONE.to_owned()));
    }
    if let Some(model) = settings.lda() {
        names.extend(TOPIC_FILES.map(str::to_owned));
        if model.logiclda_files || settings.text().is_some_and(|text| text.format == Some(Format::LogicLda)) {
            let base = Path::new(&project.sources[0].0).file_stem().unwrap_or_default().to_string_lossy();
            names.extend(LOGICLDA_OUTPUT_EXTENSIONS.map(|extension| format!("{base}.{extension}")));
        }
    }
    names
}
