//! The files that a job reads, so that none of its outputs can replace one.

use std::path::{Path, PathBuf};

use super::{Project, Request};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::photographs;
use crate::data::text::{Format, document_files, logiclda};
use crate::dataset::Data;
use crate::lang::settings::{DataKind, FileSetting, SceneSettings, Settings};

const LOGICLDA_INPUT_EXTENSIONS: [&str; 7] = ["words", "docs", "vocab", "alpha", "beta", "sent", "doclabel"];

/// What a folder that is named as the `backbone` holds.
pub(crate) const BACKBONE_IN_FOLDER: &str = "model.safetensors";

/// Each path with the size of its file, so that few files need be opened to find one.
pub struct InputFiles(Vec<(PathBuf, u64)>);

impl InputFiles {
    /// Only regular files count: a pipe or a device holds nothing that could be lost.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let sized = |path: PathBuf| file_size(&path).map(|size| (path, size));
        Self(paths.into_iter().filter_map(sized).collect())
    }

    /// The rule files and all the data that they name, whether or not this job needs all of it.
    pub fn of(project: &Project, request: &Request) -> Self {
        let settings = &project.program.settings;
        let mut paths = rule_files(project, request);
        for name in data_names(settings, &project.folder) {
            let path = project.folder.join(name);
            if settings.text().is_some() {
                paths.extend(document_files(&path).into_iter().flatten().map(|(_, document)| document));
            }
            paths.push(path);
        }
        paths.extend(photograph_files(project));
        Self::new(paths)
    }

    /// Fails if `output` is one of them, by any name or link.
    pub fn refuse(&self, output: &Path) -> Result<()> {
        let Some(size) = file_size(output) else { return Ok(()) };
        let mut candidates = self.0.iter().filter(|(_, other)| *other == size).map(|(path, _)| path);
        let Some(input) = candidates.find(|path| are_same_file(path, output)) else {
            return Ok(());
        };
        let alias = if input == output { String::new() } else { format!(", as `{}`", input.display()) };
        let message = format!("cannot replace `{}`: it is an input file{alias}", output.display());
        Err(Diagnostic::error(Code::File, output, message).help("choose another place for the output").into())
    }
}

/// The files and folders that the settings name or imply, relative to the data's `folder`. Some may not exist.
pub fn data_names(settings: &Settings, folder: &Path) -> Vec<PathBuf> {
    let Some(data) = &settings.data else { return Vec::new() };
    let mut names: Vec<_> = [&data.train, &data.valid, &data.test].into_iter().filter_map(named).collect();
    match &data.kind {
        DataKind::Scenes(SceneSettings { classes, predicates, vectors, images, features, .. }) => {
            names.extend([classes, predicates, vectors, images, features].into_iter().filter_map(named));
            names.extend(named(features).map(|matrix| matrix.with_extension("keys.csv")));
        }
        DataKind::Text(text) => {
            if text.format == Some(Format::LogicLda) {
                names = names.iter().flat_map(|base| logiclda_files(base)).collect();
            }
            let is_built_in = |name: &Path| name == "english" || name == "none";
            names.extend(named(&text.stop_words).filter(|name| !is_built_in(name)));
        }
        DataKind::Records(records) => names.extend(named(&records.images)),
        DataKind::Table(_) | DataKind::Invalid => {}
    }
    if let Some(backbone) = settings.mlp().and_then(|model| named(&model.backbone)) {
        names.push(if folder.join(&backbone).is_dir() { backbone.join(BACKBONE_IN_FOLDER) } else { backbone });
    }
    names
}

fn named(setting: &FileSetting) -> Option<PathBuf> {
    setting.as_ref().map(|(name, _)| PathBuf::from(name))
}

fn rule_files(project: &Project, request: &Request) -> Vec<PathBuf> {
    let folder = request.rules.parent().unwrap_or(Path::new(""));
    let imported = project.sources.iter().skip(1).filter(|(_, source)| !source.is_standard());
    let mut paths = vec![request.rules.clone()];
    paths.extend(imported.map(|(key, _)| folder.join(key)));
    // LogicLDA's rules are translated with the files beside them, wherever `--data` points.
    if request.rules.extension().is_some_and(|extension| extension == "rules") {
        paths.extend(logiclda_files(&request.rules.with_extension("")));
    }
    paths
}

fn logiclda_files(base: &Path) -> [PathBuf; 7] {
    LOGICLDA_INPUT_EXTENSIONS.map(|extension| logiclda::file(base, extension))
}

/// The folder may be the project's own, so only its pictures count, and the files that images are named after.
fn photograph_files(project: &Project) -> Vec<PathBuf> {
    let Some(name) = project.program.settings.scenes().and_then(|scenes| named(&scenes.images)) else {
        return Vec::new();
    };
    let folder = project.folder.join(name);
    let mut paths: Vec<_> = entries(&folder).filter(|path| photographs::has_picture_extension(path)).collect();
    if let Some(Data::Scenes(data)) = &project.data {
        paths.extend(data.files().flatten().filter_map(|scene| photographs::find(&folder, &scene.id).ok()));
    }
    paths
}

/// Nothing, unless `folder` is one.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// By any name or link. False if either cannot be opened.
pub(crate) fn are_same_file(left: &Path, right: &Path) -> bool {
    same_file::is_same_file(left, right).unwrap_or(false)
}

fn file_size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
}
