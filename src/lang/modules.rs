//! Follows `use` from the main file, parsing each module once.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use crate::base::diagnostic::{Code, Diagnostic, closest, listed};
use crate::base::id::id;
use crate::base::source::{MAX_SOURCE_BYTES, STANDARD_LIBRARY, Source, Span, too_much_source};
use crate::lang::syntax::{self, ast};

id!(pub ModuleId => Module);

pub const MAIN: ModuleId = ModuleId(0);

/// Stops a loop of symbolic links, in which every path is new.
const MAX_MODULES: usize = 1000;

/// Finds a module's text by its key: `std::name`, or a path relative to the main file's folder.
pub type Loader<'a> = &'a dyn Fn(&str) -> io::Result<Arc<Source>>;

#[derive(Debug)]
pub struct Module {
    pub key: String,
    pub source: Arc<Source>,
    pub declarations: Vec<ast::Declaration>,
    /// For each `use` in order, the module that it found.
    targets: Vec<Option<ModuleId>>,
}

impl Module {
    /// The `m` of `m::x`.
    pub fn name(&self) -> &str {
        module_name(&self.key)
    }

    pub fn imports(&self) -> impl Iterator<Item = (&ast::Import, Option<ModuleId>)> {
        imports(&self.declarations).zip(self.targets.iter().copied())
    }
}

/// The main file first, then all that it imports.
#[derive(Debug)]
pub struct Modules {
    pub list: Vec<Module>,
    /// Each module after those that it imports.
    pub dependency_order: Vec<ModuleId>,
}

impl Modules {
    pub fn load(key: &str, main: Arc<Source>, loader: Loader, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut bytes = 0;
        let mut parse = |key: String, source: Arc<Source>, diagnostics: &mut Vec<Diagnostic>| {
            bytes += source.text.len();
            let declarations = if bytes > MAX_SOURCE_BYTES {
                let message = format!("`{key}` is too large: {}", too_much_source(bytes));
                diagnostics.push(Diagnostic::error(Code::Limit, Path::new(&source.name), message));
                let span = Span::new(&source, 0..source.text.len());
                vec![ast::Declaration::Broken { keyword: String::new(), name: None, span }]
            } else {
                syntax::parse(&source, diagnostics)
            };
            Module { key, declarations, source, targets: Vec::new() }
        };
        let mut list = vec![parse(key.to_owned(), main, diagnostics)];
        let mut next = 0;
        while next < list.len() {
            let wanted: Vec<_> =
                imports(&list[next].declarations).map(|import| locate(&list[next].key, import)).collect();
            for located in wanted {
                let found = located.and_then(|(key, span)| {
                    if let Some(known) = list.iter().position(|module| module.key == key) {
                        return Ok(known);
                    }
                    if list.len() == MAX_MODULES {
                        let message = format!("a program may have at most {MAX_MODULES} modules");
                        return Err(Box::new(Diagnostic::error(Code::Limit, &span, message)));
                    }
                    let source = loader(&key).map_err(|error| {
                        Diagnostic::error(Code::Import, &span, format!("cannot import `{key}`: {error}"))
                            .help("a path is relative to the file that imports it")
                    })?;
                    list.push(parse(key, source, diagnostics));
                    Ok(list.len() - 1)
                });
                list[next].targets.push(found.map_err(|problem| diagnostics.push(*problem)).ok().map(ModuleId::new));
            }
            next += 1;
        }
        let dependency_order = order(&list, diagnostics);
        Self { list, dependency_order }
    }

    pub fn givens(&self) -> impl Iterator<Item = (ModuleId, &ast::Given)> {
        self.declarations().filter_map(|(module, declaration)| match declaration {
            ast::Declaration::Given(given) => Some((module, given)),
            _ => None,
        })
    }

    pub fn declarations(&self) -> impl Iterator<Item = (ModuleId, &ast::Declaration)> {
        let modules = self.list.iter().enumerate();
        modules.flat_map(|(index, module)| module.declarations.iter().map(move |item| (ModuleId::new(index), item)))
    }

    pub fn has_entities(&self) -> bool {
        self.declarations().any(|(_, declaration)| matches!(declaration, ast::Declaration::Entity(_)))
    }

    /// Everything in the program's own files that could be a name.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let lines = self
            .list
            .iter()
            .filter(|module| !module.source.is_standard())
            .flat_map(|module| module.source.text.lines());
        let stretches = lines.flat_map(|line| line.split('`').zip([false, true].into_iter().cycle()));
        let names = stretches.flat_map(|(text, is_quoted)| {
            text.split(move |character: char| {
                !is_quoted && character.is_ascii() && !character.is_alphanumeric() && character != '_'
            })
        });
        names.filter(|name| !name.is_empty()).map(str::to_owned)
    }

    /// The modules whose rules apply: the main file, and all that a chain of whole imports reaches.
    pub fn in_force(&self) -> Vec<ModuleId> {
        let mut reached = vec![MAIN];
        let mut next = 0;
        while let Some(&module) = reached.get(next) {
            for (import, target) in self.list[module].imports() {
                reached.extend(target.filter(|target| import.names.is_none() && !reached.contains(target)));
            }
            next += 1;
        }
        reached
    }
}

/// A module of the standard library, by its key.
pub fn standard_module(key: &str) -> Option<Arc<Source>> {
    let name = key.strip_prefix("std::")?;
    STANDARD_LIBRARY.iter().find(|(known, _)| *known == name).map(|(_, text)| Source::new(key, *text))
}

pub fn module_name(key: &str) -> &str {
    key.strip_prefix("std::").or_else(|| Path::new(key).file_stem()?.to_str()).unwrap_or(key)
}

pub fn import_span(import: &ast::Import) -> &Span {
    match &import.target {
        ast::ImportTarget::File(name) => &name.span,
        ast::ImportTarget::Module(path) => &path.span,
    }
}

fn imports(declarations: &[ast::Declaration]) -> impl Iterator<Item = &ast::Import> {
    declarations.iter().filter_map(|declaration| match declaration {
        ast::Declaration::Import(import) => Some(import),
        _ => None,
    })
}

fn locate(importer: &str, import: &ast::Import) -> Result<(String, Span), Box<Diagnostic>> {
    let path = match &import.target {
        ast::ImportTarget::File(file) => {
            let folder = Path::new(importer).parent().unwrap_or(Path::new(""));
            return Ok((normalise(&folder.join(&file.text)), file.span.clone()));
        }
        ast::ImportTarget::Module(path) => path,
    };
    let key = path.modules.iter().chain([&path.name]).map(|name| name.text.as_str()).collect::<Vec<_>>().join("::");
    if standard_module(&key).is_some() {
        return Ok((key, path.span.clone()));
    }
    let known = || STANDARD_LIBRARY.iter().map(|(name, _)| *name);
    let span = path.modules.first().unwrap_or(&path.name).span.to(&path.name.span);
    Err(Box::new(
        Diagnostic::error(Code::Import, &span, format!("unknown module `{key}`"))
            .help(format!(
                "the standard library has {}; a file is imported as `use \"name.lensr\";`",
                listed(known().map(|name| format!("std::{name}")), "and")
            ))
            .suggest(closest(&path.name.text, known()).map(|name| format!("std::{name}"))),
    ))
}

/// Drops `.` and `folder/..`, so that two routes to one file give one key on any system.
fn normalise(path: &Path) -> String {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Also reports each cycle of imports.
fn order(list: &[Module], diagnostics: &mut Vec<Diagnostic>) -> Vec<ModuleId> {
    let mut graph = DiGraph::<(), ()>::new();
    list.iter().for_each(|_| _ = graph.add_node(()));
    for (index, module) in list.iter().enumerate() {
        graph.extend_with_edges(module.targets.iter().flatten().map(|target| (index as u32, target.0)));
    }
    let mut order = Vec::new();
    for component in tarjan_scc(&graph) {
        let mut members: Vec<_> = component.iter().map(|node| ModuleId::new(node.index())).collect();
        members.sort();
        let inner = members.iter().flat_map(|&member| {
            let imports = list[member].imports().filter_map(|(import, target)| Some((import_span(import), target?)));
            imports.filter(|(_, target)| members.contains(target)).map(move |(span, target)| (member, span, target))
        });
        let inner: Vec<_> = inner.collect();
        if let Some((_, first, _)) = inner.first() {
            let files = listed(members.iter().map(|&member| &list[member].key), "and");
            let cycle = Diagnostic::error(Code::ImportCycle, *first, format!("imports form a cycle through {files}"))
                .help("move what they share into a file that imports neither");
            diagnostics.push(inner.iter().fold(cycle, |cycle, &(from, span, to)| {
                cycle.label(span, format!("`{}` imports `{}`", list[from].key, list[to].key))
            }));
        }
        order.extend(members);
    }
    order
}
