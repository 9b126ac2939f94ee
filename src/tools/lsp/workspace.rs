//! The open files, and what is known about the program that each is the main file of.
//!
//! A module sees its importer's data, so while a program that imports it is open, that program speaks for it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use lsp_types::{Location, PublishDiagnosticsParams, TextDocumentPositionParams, Url};
use tempfile::TempDir;

use super::cursor::Cursor;
use super::{diagnostics, positions};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{STANDARD_LIBRARY, Source, Span, read_program};
use crate::project::{DataCache, Draft, Request};

/// As much as the command line gives grounding.
const STACK_BYTES: usize = 16 << 20;

pub struct Workspace {
    data: Option<PathBuf>,
    /// A copy of the standard library, for the editor to open.
    library: TempDir,
    documents: BTreeMap<Url, Document>,
    programs: BTreeMap<Url, Analysis>,
    /// The check of logic that is under way.
    job: Option<(Arc<Draft>, JoinHandle<Vec<Diagnostic>>)>,
    /// What the editor has been told about each file. An edit removes the entry, so that it is always answered.
    published: BTreeMap<Url, Vec<lsp_types::Diagnostic>>,
    has_news: bool,
}

struct Document {
    path: PathBuf,
    version: i32,
    text: String,
}

pub struct Analysis {
    pub draft: Arc<Draft>,
    /// `None` until the logic has been checked.
    logic: Option<Vec<Diagnostic>>,
    cache: DataCache,
}

impl Analysis {
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.draft.diagnostics.iter().chain(self.logic.iter().flatten())
    }
}

impl Workspace {
    pub fn new(data: Option<&Path>) -> io::Result<Self> {
        let library = tempfile::Builder::new().prefix("lensr-std-").tempdir()?;
        for (name, text) in STANDARD_LIBRARY {
            std::fs::write(library.path().join(format!("{name}.lensr")), text)?;
        }
        Ok(Self {
            data: data.map(std::path::absolute).transpose()?,
            library,
            documents: BTreeMap::new(),
            programs: BTreeMap::new(),
            job: None,
            published: BTreeMap::new(),
            has_news: false,
        })
    }

    pub fn edit(&mut self, uri: Url, version: i32, text: String) {
        let path = uri.to_file_path().unwrap_or_else(|()| uri.path().into());
        self.documents.insert(uri.clone(), Document { path, version, text });
        self.published.remove(&uri);
        self.refresh_readers(&uri);
    }

    pub fn close(&mut self, uri: &Url) {
        self.documents.remove(uri);
        self.programs.remove(uri);
        self.refresh_readers(uri);
    }

    fn refresh_readers(&mut self, file: &Url) {
        let readers = self.programs.iter().filter(|(_, program)| self.source(program, file).is_some());
        let readers: Vec<_> = readers.map(|(uri, _)| uri.clone()).collect();
        self.refresh(|uri| uri == file || readers.contains(uri));
    }

    pub fn refresh(&mut self, is_stale: impl Fn(&Url) -> bool) {
        for (uri, document) in self.documents.iter().filter(|(uri, _)| is_stale(uri)) {
            let mut cache = self.programs.remove(uri).map(|program| program.cache).unwrap_or_default();
            let request = Request { rules: document.path.clone(), data: self.data.clone(), overrides: Vec::new() };
            let read = |path: &Path| match self.uri_of(path).and_then(|uri| self.documents.get(&uri)) {
                Some(document) => Ok(document.text.clone()),
                None => read_program(path),
            };
            // Only a main file that cannot be read fails, and this one is in memory.
            if let Ok(draft) = Draft::new(&request, &read, &mut cache) {
                self.programs.insert(uri.clone(), Analysis { draft: Arc::new(draft), logic: None, cache });
            }
        }
        self.has_news = true;
    }

    /// The programs that are no part of another.
    pub fn roots(&self) -> impl Iterator<Item = (&Url, &Analysis)> {
        self.programs.iter().filter(|&(uri, program)| {
            let is_imported = self
                .programs
                .iter()
                .any(|(importer, other)| self.source(other, uri).is_some() && self.source(program, importer).is_none());
            !is_imported && !self.documents[uri].path.starts_with(self.library.path())
        })
    }

    pub fn has_logic_to_check(&self) -> bool {
        self.job.is_some() || self.roots().any(|(_, program)| program.logic.is_none())
    }

    /// Collects the check of logic if it has ended, and starts the next.
    pub fn advance_logic(&mut self) {
        if let Some((draft, job)) = self.job.take_if(|(_, job)| job.is_finished())
            && let Some(program) = self.programs.values_mut().find(|program| Arc::ptr_eq(&program.draft, &draft))
        {
            program.logic = Some(job.join().unwrap_or_default());
            self.has_news = true;
        }
        let next = self.roots().find(|(_, program)| program.logic.is_none()).map(|(_, it)| it.draft.clone());
        if let Some(draft) = next.filter(|_| self.job.is_none()) {
            // One core is left for answering the editor.
            let threads = rayon::current_num_threads().saturating_sub(1).max(1);
            let kept = draft.clone();
            let check = move || {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
                pool.map(|pool| pool.install(|| draft.check_logic())).unwrap_or_default()
            };
            self.job = Some((kept, thread::spawn(check)));
        }
    }

    /// The diagnostics of each file for which they have changed.
    pub fn news(&mut self) -> Vec<PublishDiagnosticsParams> {
        if !std::mem::take(&mut self.has_news) {
            return Vec::new();
        }
        let mut current: BTreeMap<_, _> =
            self.documents.keys().chain(self.published.keys()).map(|uri| (uri.clone(), Vec::new())).collect();
        for (_, uri, shown) in diagnostics::all(self) {
            let known = current.entry(uri).or_default();
            known.extend(Some(shown).filter(|shown| !known.contains(shown)));
        }
        let changed = current.iter().filter(|&(uri, shown)| self.published.get(uri) != Some(shown));
        let version = |uri| self.documents.get(uri).map(|document| document.version);
        let news = changed.map(|(uri, shown)| PublishDiagnosticsParams::new(uri.clone(), shown.clone(), version(uri)));
        let news = news.collect();
        self.published = current;
        news
    }

    pub fn cursor(&self, place: &TextDocumentPositionParams) -> Option<Cursor<'_>> {
        let uri = &place.text_document.uri;
        let mut programs = self.roots().map(|(_, program)| program).chain(self.programs.get(uri));
        let (program, source) = programs.find_map(|program| Some((program, self.source(program, uri)?)))?;
        Some(Cursor::new(&program.draft, source, positions::offset(&source.text, place.position)))
    }

    pub fn location(&self, span: &Span) -> Option<Location> {
        Some(Location::new(self.uri_of_source(&span.source)?, positions::range(span)))
    }

    /// An open file keeps the editor's own spelling.
    pub fn uri_of(&self, path: &Path) -> Option<Url> {
        // Parsing it again resolves the `..` of an import.
        let uri = Url::from_file_path(path).ok().and_then(|uri| Url::parse(uri.as_str()).ok());
        let resolved = uri.as_ref().and_then(|uri| uri.to_file_path().ok());
        let open = self.documents.iter().find(|(_, it)| it.path == path || Some(&it.path) == resolved.as_ref());
        open.map(|(uri, _)| uri.clone()).or(uri)
    }

    fn uri_of_source(&self, source: &Source) -> Option<Url> {
        match source.name.strip_prefix("std::") {
            Some(name) => self.uri_of(&self.library.path().join(format!("{name}.lensr"))),
            None => self.uri_of(Path::new(&source.name)),
        }
    }

    /// The module of `program` that is the file `uri`.
    fn source<'a>(&self, program: &'a Analysis, uri: &Url) -> Option<&'a Arc<Source>> {
        let mut sources = program.draft.modules.list.iter().map(|module| &module.source);
        sources.find(|source| self.uri_of_source(source).as_ref() == Some(uri))
    }
}
