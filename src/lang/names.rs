//! What each module's names refer to.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::modules::{MAIN, ModuleId, Modules, import_span, module_name};
use super::program::PredictId;
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::base::id::id;
use crate::base::source::{STANDARD_LIBRARY, Source, Span};
use crate::data::{Schema, SortId};
use crate::lang::syntax::ast::{self, Declaration, ImportTarget, Name, Path};

id!(pub DefinitionId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Definition(DefinitionId),
    Sort(SortId),
    Predict(PredictId),
    /// Its declaration or import failed, and that has been reported.
    Broken,
}

#[derive(Clone, Copy)]
pub enum DeclaredSort<'a> {
    Values(&'a ast::Sort),
    Entities(&'a ast::Entity),
}

#[derive(Default)]
struct Namespace<'a> {
    items: FxHashMap<&'a str, (Item, &'a Span)>,
    /// `None` stands for a module that could not be loaded.
    modules: FxHashMap<&'a str, Option<ModuleId>>,
}

pub struct Names<'a> {
    modules: &'a Modules,
    namespaces: Vec<Namespace<'a>>,
    /// The data's sorts, every `predict` and `entity`, and the main file's sorts, which all modules see.
    shared: FxHashMap<String, Item>,
    pub definitions: Vec<(ModuleId, &'a ast::Definition)>,
    /// Their ids follow those of the data's sorts.
    pub sorts: Vec<DeclaredSort<'a>>,
    data_sorts: usize,
    pub predicts: Vec<(ModuleId, &'a ast::Predict)>,
    /// The words of declarations that did not parse, any of which they may have declared.
    doubtful: FxHashSet<&'a str>,
    pub has_broken_predict: bool,
    /// Any name may be a column of data that could not be read.
    pub is_open: bool,
}

impl Modules {
    /// Each declared name as `source` may write it, with the place that declares it. The module's own come first.
    pub fn names_in_scope(&self, source: &Arc<Source>) -> Vec<(String, &Span)> {
        let Some(module) = self.list.iter().position(|it| Arc::ptr_eq(&it.source, source)) else { return Vec::new() };
        let names = Names::collect(self, &Schema::default(), &mut Vec::new());
        let plain = names.visible(ModuleId::new(module)).into_iter().map(|(name, item)| (name.to_owned(), item));
        let imported =
            names.namespaces[module].modules.iter().filter_map(|(prefix, target)| Some((prefix, (*target)?)));
        let qualified = imported.flat_map(|(prefix, target)| {
            let items = names.namespaces[target.index()].items.iter();
            items.map(move |(name, &(item, _))| (format!("{prefix}::{name}"), item))
        });
        let mut found: Vec<_> =
            plain.chain(qualified).filter_map(|(name, item)| Some((name, &names.declaration(item)?.span))).collect();
        found.sort_by(|(left, _), (right, _)| (left.contains(':'), left).cmp(&(right.contains(':'), right)));
        found.dedup_by(|(left, _), (right, _)| left == right);
        found
    }
}

impl<'a> Names<'a> {
    pub fn collect(modules: &'a Modules, schema: &Schema, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let data_sorts = schema.sorts[..schema.named_sorts].iter().enumerate();
        let mut names = Self {
            modules,
            namespaces: modules.list.iter().map(|_| Namespace::default()).collect(),
            shared: data_sorts.map(|(index, sort)| (sort.name.clone(), Item::Sort(SortId::new(index)))).collect(),
            definitions: Vec::new(),
            sorts: Vec::new(),
            data_sorts: schema.sorts.len(),
            predicts: Vec::new(),
            doubtful: FxHashSet::default(),
            has_broken_predict: false,
            is_open: schema.is_open,
        };
        for (module, declaration) in modules.declarations() {
            names.declare(module, declaration, diagnostics);
        }
        for &module in &modules.dependency_order {
            for (import, target) in modules.list[module].imports() {
                names.import(module, import, target, diagnostics);
            }
        }
        names
    }

    /// `Ok(None)` leaves an unqualified name to the built-ins and the labels.
    pub fn find(&self, module: ModuleId, path: &Path) -> Result<Option<Item>, Box<Diagnostic>> {
        let name = path.name.text.as_str();
        let target = match path.modules.as_slice() {
            [] => return Ok(self.own(module, name).or_else(|| self.shared.get(name).copied())),
            [prefix] => self.namespaces[module.index()].modules.get(prefix.text.as_str()),
            [root, prefix] if root.text == "std" => self.namespaces[module.index()].modules.get(prefix.text.as_str()),
            _ => None,
        };
        match target {
            Some(&Some(target)) => self.exported(target, &path.name).map(Some),
            Some(None) => Ok(Some(Item::Broken)),
            None if path.modules.iter().any(|prefix| self.is_doubtful(&prefix.text)) => Ok(Some(Item::Broken)),
            None => Err(Box::new(self.unknown_module(module, path))),
        }
    }

    pub fn own(&self, module: ModuleId, name: &str) -> Option<Item> {
        self.namespaces[module.index()].items.get(name).map(|&(item, _)| item)
    }

    /// Sorted, so that suggestions do not depend on hashing.
    pub fn visible(&self, module: ModuleId) -> Vec<(&str, Item)> {
        let own = self.namespaces[module.index()].items.iter().map(|(&name, &(item, _))| (name, item));
        let mut visible: Vec<_> = own.chain(self.shared.iter().map(|(name, &item)| (name.as_str(), item))).collect();
        visible.sort_by_key(|&(name, _)| name);
        visible
    }

    pub fn is_doubtful(&self, name: &str) -> bool {
        self.doubtful.contains(name)
    }

    /// Points out a name that the standard library has, but `module` has not imported.
    pub fn advise_import(&self, module: ModuleId, name: &str, diagnostic: Diagnostic) -> Diagnostic {
        let declares = |text: &str| {
            let mut rests = text.lines().filter_map(|line| line.strip_prefix("def ").or(line.strip_prefix("sort ")));
            rests.any(|rest| rest.split(['(', ' ']).next() == Some(name))
        };
        match STANDARD_LIBRARY.iter().find(|(_, text)| declares(text)) {
            Some((owner, _)) if self.namespaces[module.index()].modules.contains_key(owner) => {
                diagnostic.suggest(Some(format!("{owner}::{name}")))
            }
            Some((owner, _)) => Diagnostic { replacement: None, ..diagnostic }
                .help(format!("import it: `use std::{owner}::{{{name}}};`")),
            None => diagnostic,
        }
    }

    /// `None` for the data's own sorts.
    pub fn declaration(&self, item: Item) -> Option<&'a Name> {
        match item {
            Item::Definition(id) => Some(&self.definitions[id.index()].1.name),
            Item::Sort(id) => match self.sorts[id.index().checked_sub(self.data_sorts)?] {
                DeclaredSort::Values(ast::Sort { name, .. }) | DeclaredSort::Entities(ast::Entity { name, .. }) => {
                    Some(name)
                }
            },
            Item::Predict(id) => Some(&self.predicts[id.index()].1.name),
            Item::Broken => None,
        }
    }

    fn declare(&mut self, module: ModuleId, declaration: &'a Declaration, diagnostics: &mut Vec<Diagnostic>) {
        let (name, item) = match declaration {
            Declaration::Definition(definition) => {
                self.definitions.push((module, definition));
                (&definition.name, Item::Definition(DefinitionId::new(self.definitions.len() - 1)))
            }
            Declaration::Sort(sort) => {
                self.sorts.push(DeclaredSort::Values(sort));
                (&sort.name, Item::Sort(SortId::new(self.data_sorts + self.sorts.len() - 1)))
            }
            Declaration::Entity(entity) => {
                self.sorts.push(DeclaredSort::Entities(entity));
                (&entity.name, Item::Sort(SortId::new(self.data_sorts + self.sorts.len() - 1)))
            }
            Declaration::Predict(predict) => {
                self.predicts.push((module, predict));
                (&predict.name, Item::Predict(PredictId::new(self.predicts.len() - 1)))
            }
            Declaration::Broken { keyword, name, span } => {
                let first_word = span.text().split_whitespace().next().unwrap_or_default();
                self.has_broken_predict |= matches!(keyword.as_str(), "predict" | "sort")
                    || closest(first_word, ["predict", "sort"]).is_some();
                match (keyword.as_str(), name) {
                    ("def" | "set" | "entity" | "sort" | "predict", Some(name)) => (name, Item::Broken),
                    ("given", Some(name)) => return self.doubtful.extend([name.text.as_str()]),
                    ("use" | "", _) => {
                        return self.doubtful.extend(span.text().split(|c: char| !c.is_alphanumeric() && c != '_'));
                    }
                    _ => return,
                }
            }
            _ => return,
        };
        let is_shared = matches!(declaration, Declaration::Predict(_) | Declaration::Entity(_))
            || module == MAIN && !matches!(item, Item::Definition(_));
        if self.bind(module, name, item, diagnostics) && is_shared {
            match self.shared.insert(name.text.clone(), item) {
                None | Some(Item::Broken) => {}
                Some(_) => {
                    let message = format!("`{}` is already provided by the data or by another module", name.text);
                    diagnostics.push(Diagnostic::error(Code::Duplicate, &name.span, message));
                }
            }
        }
    }

    fn import(
        &mut self,
        module: ModuleId,
        import: &'a ast::Import,
        target: Option<ModuleId>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let Some(names) = &import.names else {
            let name = match (&import.target, target) {
                (_, Some(target)) => self.modules.list[target].name(),
                (ImportTarget::File(file), None) => module_name(&file.text),
                (ImportTarget::Module(path), None) => &path.name.text,
            };
            // What a missing file would have declared is unknown.
            self.has_broken_predict |= target.is_none() && matches!(import.target, ImportTarget::File(_));
            if self.namespaces[module.index()].modules.insert(name, target).is_some_and(|earlier| earlier != target) {
                let message = format!("two imported modules are named `{name}`");
                diagnostics
                    .push(Diagnostic::error(Code::Duplicate, import_span(import), message).help("rename one file"));
            }
            return;
        };
        for name in names {
            let item = target.map_or(Item::Broken, |target| {
                self.exported(target, name).unwrap_or_else(|problem| {
                    // Uses of the name that was meant would only repeat the error.
                    let meant = self.namespaces[target.index()]
                        .items
                        .keys()
                        .find(|it| problem.replacement.as_deref() == Some(it));
                    self.doubtful.extend(meant);
                    diagnostics.push(*problem);
                    Item::Broken
                })
            });
            self.bind(module, name, item, diagnostics);
        }
    }

    /// False if the name already means something else.
    fn bind(&mut self, module: ModuleId, name: &'a Name, item: Item, diagnostics: &mut Vec<Diagnostic>) -> bool {
        let &mut (bound, first) = self.namespaces[module.index()].items.entry(&name.text).or_insert((item, &name.span));
        if bound != item {
            let message = format!("`{}` is declared twice", name.text);
            diagnostics
                .push(Diagnostic::error(Code::Duplicate, &name.span, message).label(first, "also declared here"));
        }
        bound == item
    }

    fn exported(&self, module: ModuleId, name: &Name) -> Result<Item, Box<Diagnostic>> {
        self.own(module, &name.text).ok_or_else(|| {
            let mut known: Vec<_> = self.namespaces[module.index()].items.keys().copied().collect();
            known.sort();
            let message = format!("`{}` has no `{}`", self.modules.list[module].key, name.text);
            Box::new(Diagnostic::error(Code::UnknownName, &name.span, message).suggest(closest(&name.text, known)))
        })
    }

    fn unknown_module(&self, module: ModuleId, path: &Path) -> Diagnostic {
        let prefix = path.modules.last().expect("the path is qualified");
        let error =
            Diagnostic::error(Code::UnknownName, &prefix.span, format!("no module `{}` is imported", prefix.text));
        if STANDARD_LIBRARY.iter().any(|(name, _)| *name == prefix.text) {
            return error.help(format!("add `use std::{};`", prefix.text));
        }
        let mut known: Vec<_> = self.namespaces[module.index()].modules.keys().copied().collect();
        known.sort();
        error.suggest(closest(&prefix.text, known))
    }
}
