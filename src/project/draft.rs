//! A program that is being edited: checked again at each keystroke, against data that is read once.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Request, check_cells, check_logic, in_reading_order};
use crate::base::diagnostic::{Diagnostic, Place, Result};
use crate::base::source::Span;
use crate::data::{Schema, scenes, table};
use crate::dataset::{Data, text_schema};
use crate::lang::program::Program;
use crate::lang::settings::{DataKind, DataSettings, Settings};
use crate::lang::syntax::ast::{Declaration, Setting, SettingKind};
use crate::lang::{self, Modules};

/// Unlike a [`Project`](super::Project), it may have errors, and its logic has not been checked.
pub struct Draft {
    pub modules: Modules,
    pub schema: Schema,
    pub data: Option<Arc<Data>>,
    /// Where the data is declared.
    pub data_span: Option<Span>,
    /// `None` if there is an error.
    pub program: Option<Program>,
    pub diagnostics: Vec<Diagnostic>,
    folder: PathBuf,
}

/// The data that the last draft of a program read.
#[derive(Default)]
pub struct DataCache(Option<Reading>);

struct Reading {
    /// Each part of the `data` declaration, with the time and size of the file that it names, if it does.
    inputs: Vec<(Span, Option<(SystemTime, u64)>)>,
    declarations: (table::Declarations, scenes::Keys),
    schema: Schema,
    data: Option<Arc<Data>>,
    diagnostics: Vec<Diagnostic>,
}

impl Draft {
    /// `read` gives a rule file's text, saved or not.
    pub fn new(request: &Request, read: &dyn Fn(&Path) -> io::Result<String>, cache: &mut DataCache) -> Result<Self> {
        let mut diagnostics = Vec::new();
        let modules = request.modules(read, &mut diagnostics)?;
        let settings = Settings::read(&modules, &request.overrides, &mut diagnostics);
        let read = |settings| cache.read(settings, &modules, request.data_folder(), &mut diagnostics);
        let (schema, data) = settings.data.as_ref().map(read).unwrap_or_default();
        let data_span = settings.data.as_ref().map(|data| data.span.clone());
        let program = lang::check(&modules, settings, schema.clone(), &mut diagnostics);
        Ok(Self {
            modules,
            schema,
            data,
            data_span,
            program,
            diagnostics: in_reading_order(diagnostics),
            folder: request.data_folder().to_owned(),
        })
    }

    /// The rest of what `check` reports, which takes a pass over the data.
    pub fn check_logic(&self) -> Vec<Diagnostic> {
        let Some(program) = &self.program else { return Vec::new() };
        let mut found = Vec::new();
        let records = Data::read_records(program, &self.folder, &mut found);
        let scenes = self.data.as_ref().and_then(|data| data.with_object_facts(program, &mut found));
        let data = scenes.as_ref().or(self.data.as_deref()).or(records.as_ref());
        found.extend(check_cells(program, data));
        if !found.iter().any(Diagnostic::is_error)
            && let Err(error) = check_logic(program, data, &mut found)
        {
            found.extend(error.diagnostics);
        }
        in_reading_order(found)
    }
}

impl DataCache {
    fn read(
        &mut self,
        settings: &DataSettings,
        modules: &Modules,
        folder: &Path,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> (Schema, Option<Arc<Data>>) {
        let declared = modules.declarations().find_map(|(_, declaration)| match declaration {
            Declaration::Data(data) => Some(data),
            _ => None,
        });
        // A declaration that does not parse names no files. The cache waits until it does again.
        let Some(declared) = declared else { return (Data::read(settings, modules, folder, diagnostics).0, None) };
        let setting = |Setting { key, value }: &Setting| {
            let file = if let SettingKind::Text(name) = &value.kind { folder.join(name).metadata().ok() } else { None };
            [(key.span.clone(), None), (value.span.clone(), file.and_then(|it| Some((it.modified().ok()?, it.len()))))]
        };
        let inputs: Vec<_> = [(declared.kind.span.clone(), None)]
            .into_iter()
            .chain(declared.settings.iter().flat_map(setting))
            .collect();
        let declarations = (modules.table_declarations(), modules.object_keys());
        let is_current = |reading: &Reading| {
            let [old, new] = [&reading.inputs, &inputs].map(|it| it.iter().map(|(span, file)| (span.text(), file)));
            old.eq(new) && reading.declarations == declarations
        };
        self.0.take_if(|reading| !is_current(reading));
        let reading = self.0.get_or_insert_with(|| {
            let mut diagnostics = Vec::new();
            let (schema, data) = Data::read(settings, modules, folder, &mut diagnostics);
            Reading { inputs: inputs.clone(), declarations, schema, data: data.map(Arc::new), diagnostics }
        });

        // The declaration may have moved since.
        let moved = |span: &mut Span| {
            if let Some(at) = reading.inputs.iter().position(|(old, _)| old == span) {
                *span = inputs[at].0.clone();
            }
        };
        for mut diagnostic in reading.diagnostics.iter().cloned() {
            if let Place::Source(span) = &mut diagnostic.place {
                moved(span);
            }
            diagnostic.labels.iter_mut().for_each(|(span, _)| moved(span));
            diagnostics.push(diagnostic);
        }
        let schema = match settings.kind {
            DataKind::Text(_) => text_schema(reading.data.as_deref(), modules),
            _ => reading.schema.clone(),
        };
        (schema, reading.data.clone())
    }
}
