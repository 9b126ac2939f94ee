//! `o.name`, which is `name(o)` or an edge of the box of `o`.

use super::resolve::{Head, Resolved};
use super::{Closure, Elaborator};
use crate::base::diagnostic::{Code, Diagnostic, closest, listed};
use crate::data::{ColumnId, ColumnKind, EDGES, Naming};
use crate::lang::syntax::ast::Name;

impl<'a> Elaborator<'a> {
    /// The column that the field is, and its arguments.
    pub(super) fn field(&mut self, subject: Closure<'a>, field: &Name) -> Option<(ColumnId, Vec<Closure<'a>>)> {
        let columns = &self.signature.columns;
        let edge = EDGES.iter().position(|edge| *edge == field.text);
        if let Some(edge) = edge.filter(|_| columns.iter().any(|column| column.kind == ColumnKind::Box)) {
            let subject_resolved = self.resolve(&subject)?;
            let (owner, arguments) = match subject_resolved.head {
                Head::Column(id) if columns[id].kind == ColumnKind::Box => (id, subject_resolved.arguments),
                _ => (self.box_of(&subject_resolved, field)?, vec![subject]),
            };
            return Some((ColumnId::new(owner.index() + 1 + edge), arguments));
        }
        let unary = || columns.iter().enumerate().filter(|(_, column)| column.arguments.len() == 1);
        if let Some((index, _)) = unary().find(|(_, column)| column.name == field.text) {
            return Some((ColumnId::new(index), vec![subject]));
        }
        if !self.signature.broken_givens.is_empty() {
            return self.give_up();
        }
        let is_field = |at, naming| naming == Naming::Field || self.signature.is_given(ColumnId::new(at));
        let known: Vec<_> =
            unary().filter(|(at, column)| is_field(*at, column.naming)).map(|(_, column)| &column.name).collect();
        let help = if edge.is_some() && self.signature.is_about_records {
            "give the entity a box, as in `given frame(Item): box;`".to_owned()
        } else if known.is_empty() {
            "only objects of scenes and entities of records have fields".to_owned()
        } else {
            format!("the fields are {}", listed(&known, "and"))
        };
        let unknown = Diagnostic::error(Code::UnknownName, &field.span, format!("unknown field `{}`", field.text));
        self.report(&subject.scope, unknown.help(help).suggest(closest(&field.text, known)))
    }

    /// The one box of an entity.
    fn box_of(&mut self, subject: &Resolved<'a>, field: &Name) -> Option<ColumnId> {
        let columns = &self.signature.columns;
        let sort = self.entity_sort(subject).or(self.sort_of(subject));
        let is_own = |&id: &ColumnId| {
            columns[id].kind == ColumnKind::Box
                && matches!(columns[id].arguments[..], [own] if sort.is_none_or(|sort| sort == own))
        };
        let boxes: Vec<_> = (0..columns.len()).map(ColumnId::new).filter(is_own).collect();
        let text = subject.span.text();
        let error = match boxes[..] {
            [only] => return Some(only),
            [] => Diagnostic::error(Code::Sort, subject.span, format!("`{text}` has no box")),
            // Another use must say which entity it is.
            _ if sort.is_none() && self.is_unsorted(subject) => return None,
            [first, ..] => {
                let names = listed(boxes.iter().map(|&id| &columns[id].name), "and");
                Diagnostic::error(Code::AmbiguousName, subject.span, format!("`{text}` has the boxes {names}"))
                    .help(format!("say which, as in `{}({text}).{}`", columns[first].name, field.text))
            }
        };
        self.report(&subject.scope, error)
    }
}
