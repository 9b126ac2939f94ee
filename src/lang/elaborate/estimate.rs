//! How large a formula would be with its definitions expanded, worked out without expanding them.

use rustc_hash::FxHashMap;

use super::MAX_DEPTH;
use crate::lang::modules::ModuleId;
use crate::lang::names::{DefinitionId, Item, Names};
use crate::lang::syntax::ast::{Expr, ExprKind, Name};

/// The number of terms, or infinity if they nest too deeply to say. A definition passed as an argument counts as one.
pub fn expanded_size(names: &Names, module: ModuleId, body: &Expr) -> f64 {
    let mut size = Size::default();
    Estimator { names, known: FxHashMap::default(), depth: 0 }.add(&mut size, 1.0, body, (module, &[]));
    size.terms
}

/// The size of a definition's body is linear in the sizes of its arguments.
#[derive(Clone, Default)]
struct Size {
    terms: f64,
    /// How many times each parameter is copied.
    copies: Vec<f64>,
}

struct Estimator<'a> {
    names: &'a Names<'a>,
    known: FxHashMap<DefinitionId, Size>,
    depth: usize,
}

impl Estimator<'_> {
    fn add(&mut self, size: &mut Size, times: f64, expr: &Expr, scope @ (module, parameters): (ModuleId, &[Name])) {
        if self.depth > 4 * MAX_DEPTH {
            size.terms = f64::INFINITY;
            return;
        }
        self.depth += 1;
        let mut called = Size { terms: 1.0, copies: Vec::new() };
        if let ExprKind::Name(path) | ExprKind::Call(path, _) = &expr.kind {
            if let Some(at) = parameters.iter().position(|it| path.modules.is_empty() && it.text == path.name.text) {
                size.copies[at] += times;
                called.terms = 0.0;
            } else if let Ok(Some(Item::Definition(id))) = self.names.find(module, path) {
                called = self.definition(id);
            }
        }
        size.terms += times * called.terms;
        for (at, child) in expr.children().into_iter().enumerate() {
            self.add(size, times * called.copies.get(at).unwrap_or(&1.0), child, scope);
        }
        self.depth -= 1;
    }

    fn definition(&mut self, id: DefinitionId) -> Size {
        if let Some(size) = self.known.get(&id) {
            return size.clone();
        }
        // A definition that names itself finds this.
        self.known.insert(id, Size::default());
        let (module, definition) = self.names.definitions[id.index()];
        let mut size = Size { terms: 0.0, copies: vec![0.0; definition.parameters.len()] };
        self.add(&mut size, 1.0, &definition.body, (module, &definition.parameters));
        self.known.insert(id, size.clone());
        size
    }
}
