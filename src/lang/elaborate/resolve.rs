//! Follows names, parameters and definitions until an expression shows what it is.

use super::order::{ORDER, Order};
use super::{Binding, Closure, Elaborator, Scope};
use crate::base::diagnostic::{Code, Diagnostic, counted};
use crate::base::source::Span;
use crate::data::{ColumnId, ColumnKind, Lookup, Naming, Sort, SortId};
use crate::lang::names::{DefinitionId, Item};
use crate::lang::program::{Operator, PredictId, Slot};
use crate::lang::syntax::ast::{Expr, ExprKind, Name, Path};

#[derive(Clone)]
pub(super) struct Resolved<'a> {
    pub head: Head<'a>,
    /// What a `Predict`, `Column`, `Math`, `Missing`, `Order` or `Applied` head is applied to.
    pub arguments: Vec<Closure<'a>>,
    /// The name that led here. If `head` does not suit its place, a value of this name may.
    pub written: Option<&'a Name>,
    pub span: &'a Span,
    pub scope: Scope<'a>,
}

#[derive(Clone)]
pub(super) enum Head<'a> {
    Variable(Slot),
    /// A name that only the values of some sort can have.
    Label(&'a Name),
    Sort(SortId),
    /// A definition that is still waiting for its arguments.
    Function(DefinitionId),
    Predict(PredictId),
    Column(ColumnId),
    /// `min`, `max`, or with no operator `abs`.
    Math(Option<Operator>),
    /// `missing(column)`.
    Missing,
    Order(Order),
    /// A value, set or variable used as a predicate.
    Applied(Box<Resolved<'a>>),
    Expr(&'a Expr),
}

pub(super) const MATH: [(&str, Option<Operator>); 3] =
    [("min", Some(Operator::Min)), ("max", Some(Operator::Max)), ("abs", None)];

impl<'a> Resolved<'a> {
    fn new(head: Head<'a>, span: &'a Span, scope: &Scope<'a>) -> Self {
        Self { head, arguments: Vec::new(), written: None, span, scope: scope.clone() }
    }

    pub fn kind(&self) -> Option<&'a ExprKind> {
        match self.head {
            Head::Expr(expr) => Some(&expr.kind),
            _ => None,
        }
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn resolve(&mut self, closure: &Closure<'a>) -> Option<Resolved<'a>> {
        let Closure { expr, scope } = closure;
        self.descend(|this| match &expr.kind {
            ExprKind::Name(path) => this.name(path, scope),
            ExprKind::Call(path, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| scope.close(argument)).collect();
                this.call(path, arguments, &expr.span, scope)
            }
            ExprKind::Field(subject, field) => {
                let subject = scope.close(subject);
                let (head, arguments) = match this.predicted_class().filter(|_| field.text == "class") {
                    Some(class) => (Head::Predict(class), vec![subject]),
                    None => this.field(subject, field).map(|(id, arguments)| (Head::Column(id), arguments))?,
                };
                Some(Resolved { arguments, ..Resolved::new(head, &expr.span, scope) })
            }
            _ => Some(Resolved::new(Head::Expr(expr), &expr.span, scope)),
        })
    }

    fn name(&mut self, path: &'a Path, scope: &Scope<'a>) -> Option<Resolved<'a>> {
        let name = &path.name;
        let named = |head| Some(Resolved { written: Some(name), ..Resolved::new(head, &path.span, scope) });
        if name.quoted && path.modules.is_empty() {
            let predict = || self.quoted_predict(name).map(Head::Predict);
            return named(self.column(name).map(Head::Column).or_else(predict).unwrap_or(Head::Label(name)));
        }
        match scope.links().find(|link| path.modules.is_empty() && link.name == name.text).map(|link| &link.binding) {
            Some(&Binding::Variable(slot)) => {
                self.variables[slot.index()].is_used = true;
                return named(Head::Variable(slot));
            }
            Some(Binding::Argument(argument)) => return self.resolve(argument),
            Some(Binding::Unknown) => return self.give_up(),
            None => {}
        }
        match self.names.find(scope.module, path) {
            Err(problem) => self.report(scope, *problem),
            Ok(Some(Item::Broken)) => self.give_up(),
            Ok(Some(Item::Predict(id))) if self.signature.predicts[id.index()].is_none() => self.give_up(),
            Ok(Some(Item::Predict(id))) => named(Head::Predict(id)),
            Ok(Some(Item::Sort(sort))) => named(Head::Sort(sort)),
            Ok(Some(Item::Definition(id))) => {
                let definition = self.names.definitions[id.index()].1;
                let is_own_member = matches!(definition.body.kind, ExprKind::Members(_))
                    && self.calls(scope.frame).next().is_some_and(|(innermost, _)| innermost == id);
                if is_own_member {
                    // `set hat = { hat, cap };`
                    named(Head::Label(name))
                } else if definition.parameters.is_empty() {
                    Some(Resolved { written: Some(name), ..self.expand(id, Vec::new(), &path.span, scope)? })
                } else {
                    named(Head::Function(id))
                }
            }
            Ok(None) if self.signature.broken_givens.contains(&name.text) => self.give_up(),
            Ok(None) => {
                let math = MATH.iter().find(|(known, _)| *known == name.text).map(|&(_, math)| Head::Math(math));
                named(self.column(name).map(Head::Column).or(math).unwrap_or(Head::Label(name)))
            }
        }
    }

    /// A name in backquotes is a `predict` if that was declared in them too, or if it can be nothing else.
    fn quoted_predict(&self, name: &Name) -> Option<PredictId> {
        let index = self.names.predicts.iter().position(|(_, predict)| predict.name.text == name.text)?;
        self.signature.predicts[index].as_ref()?;
        let is_value = || self.signature.sorts.iter().any(|sort| sort.find(&name.text) != Lookup::Missing);
        (self.names.predicts[index].1.name.quoted || !is_value()).then(|| PredictId::new(index))
    }

    /// The built-in that a call means, unless a value of that name may be used as a predicate.
    fn built_in(&self, path: &Path) -> Option<Head<'a>> {
        let name = path.name.text.as_str();
        let head = match ORDER.iter().find(|(known, _)| *known == name) {
            Some(&(_, order))
                if self.signature.is_about_records && self.signature.sorts.iter().any(Sort::is_entity) =>
            {
                Head::Order(order)
            }
            _ if name == "missing" => Head::Missing,
            _ => return None,
        };
        let mut predicts = self.signature.predicts.iter().flatten().filter(|predict| !predict.arguments.is_empty());
        let has_value = |sort: SortId| self.signature.sorts[sort].find(name) != Lookup::Missing;
        (!path.name.quoted && !predicts.any(|it| it.sort().is_some_and(has_value))).then_some(head)
    }

    /// A built-in such as `parent` wins over a table's column of that name, which backquotes still reach.
    fn column(&self, name: &Name) -> Option<ColumnId> {
        let columns = &self.signature.columns;
        let may_be_exact = |at| !name.quoted || self.signature.is_given(ColumnId::new(at));
        let built_in = (0..columns.len())
            .find(|&at| columns[at].naming == Naming::Exact && may_be_exact(at) && columns[at].name == name.text);
        let cell = || match self.column_names.find(&name.text) {
            Lookup::Found(index) => Some(index as usize)
                .filter(|&at| columns[at].naming == Naming::Label && columns[at].kind != ColumnKind::Classes),
            _ => None,
        };
        built_in.or_else(cell).map(ColumnId::new)
    }

    fn call(
        &mut self,
        path: &'a Path,
        arguments: Vec<Closure<'a>>,
        span: &'a Span,
        scope: &Scope<'a>,
    ) -> Option<Resolved<'a>> {
        let Some(callee) = self.name(path, scope) else {
            arguments.iter().for_each(|argument| _ = self.anything(argument));
            return None;
        };
        let head = match callee.head {
            Head::Function(id) => {
                self.used.insert(id);
                let definition = self.names.definitions[id.index()].1;
                if definition.parameters.len() != arguments.len() {
                    let wrong = arity_error(&definition.name.text, definition.parameters.len(), arguments.len(), span);
                    return self.report(scope, wrong.label(&definition.name.span, "defined here"));
                }
                return Some(Resolved { written: None, ..self.expand(id, arguments, &path.span, scope)? });
            }
            _ if arguments.is_empty() => return Some(callee),
            Head::Column(id) if callee.arguments.is_empty() && !self.signature.columns[id].arguments.is_empty() => {
                callee.head
            }
            Head::Label(_) | Head::Column(_) if let Some(built_in) = self.built_in(path) => built_in,
            // A table may have a column `max`, but a column of a table takes no arguments.
            Head::Column(_) if let Some(&(_, math)) = MATH.iter().find(|(name, _)| *name == path.name.text) => {
                Head::Math(math)
            }
            Head::Predict(_) | Head::Column(_) | Head::Math(_) if callee.arguments.is_empty() => callee.head,
            _ => Head::Applied(Box::new(callee)),
        };
        Some(Resolved { arguments, ..Resolved::new(head, span, scope) })
    }

    fn expand(
        &mut self,
        id: DefinitionId,
        arguments: Vec<Closure<'a>>,
        call: &'a Span,
        scope: &Scope<'a>,
    ) -> Option<Resolved<'a>> {
        self.used.insert(id);
        let (module, definition) = self.names.definitions[id.index()];
        if self.calls(scope.frame).any(|(enclosing, _)| enclosing == id) {
            let name = &definition.name.text;
            let error = Diagnostic::error(Code::Recursion, call, format!("`{name}` is defined in terms of itself"))
                .label(&definition.name.span, "the definition starts here")
                .help(format!("a definition cannot be recursive; to mean a label, put backquotes around {name}"));
            self.diagnostics.push(error);
            return None;
        }
        let frame = self.frames.insert_full((scope.frame, call, id), call).0;
        let inner = Scope { frame: Some(frame), ..Scope::of(module) };
        let bindings = definition.parameters.iter().zip(arguments);
        let inner = bindings.fold(inner, |inner, (name, argument)| inner.with(name, Binding::Argument(argument)));
        self.resolve(&inner.close(&definition.body))
    }

    /// Fails without a message, because the cause has had one or lies outside this check.
    pub(super) fn give_up<T>(&mut self) -> Option<T> {
        self.is_incomplete = true;
        None
    }

    /// The sort of a term. Labels and sets have none of their own.
    pub(super) fn sort_of(&self, resolved: &Resolved) -> Option<SortId> {
        match resolved.head {
            Head::Variable(slot) => self.variable_sort(slot),
            Head::Predict(id) => self.predict(id).sort(),
            Head::Column(id) => match self.signature.columns[id].kind {
                ColumnKind::Value(sort) | ColumnKind::AnyOf(sort) => Some(sort),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn is_given_set(&self, resolved: &Resolved) -> bool {
        matches!(resolved.head, Head::Column(id) if matches!(self.signature.columns[id].kind, ColumnKind::AnyOf(_)))
    }

    /// Says that `found` is not `expected`, such as "a formula".
    pub(super) fn mismatch<T>(&mut self, expected: &str, found: &Resolved<'a>) -> Option<T> {
        if let Head::Function(id) = found.head {
            let definition = self.names.definitions[id.index()].1;
            let wrong = arity_error(&definition.name.text, definition.parameters.len(), 0, found.span);
            return self.report(&found.scope, wrong);
        }
        if let Head::Applied(callee) = &found.head
            && let Head::Label(name) = callee.head
            && self
                .signature
                .sorts
                .iter()
                .all(|sort| !matches!(sort.find(&name.text), Lookup::Found(_)) || sort.names().is_empty())
        {
            return self.unknown_name(name, "function", &[], &callee.scope);
        }
        let described = match (&found.head, self.sort_of(found)) {
            _ if self.is_formula(found) => "a formula".to_owned(),
            _ if self.is_numeric(found) || matches!(found.kind(), Some(ExprKind::Number(_))) => "a number".to_owned(),
            (Head::Predict(_), _) => "a predicted term".to_owned(),
            _ if self.is_given_set(found) => "an `any of` term".to_owned(),
            (_, Some(sort)) => format!("a term of sort `{}`", self.sort_name(sort)),
            (&Head::Column(id), None) => match self.signature.columns[id].kind {
                ColumnKind::Image => "an image",
                ColumnKind::Vector => "a vector",
                ColumnKind::Box => "a box",
                _ => "a column of text",
            }
            .to_owned(),
            (Head::Variable(_), None) => "a variable".to_owned(),
            (Head::Sort(_), _) => "a sort".to_owned(),
            (Head::Label(_), _) => "a value".to_owned(),
            _ if self.is_count(found) => "a count".to_owned(),
            _ => "a set".to_owned(),
        };
        let span = found.written.map_or(found.span, |name| &name.span);
        let mut error = Diagnostic::error(Code::Type, span, format!("expected {expected}, found {described}"));
        if self.is_count(found) {
            error = error.help("a count can only be compared with an integer, as in `count(...) <= 1`");
        } else if matches!(found.head, Head::Predict(_)) && !self.is_formula(found) {
            error = error.help("a predicted term can only be tested, with `is`, `==` or `!=`; numbers and arguments come from evidence");
        }
        self.report(&found.scope, error)
    }
}

pub(super) fn arity_error(name: &str, expected: usize, found: usize, span: &Span) -> Diagnostic {
    let given = if found == 1 { "1 was".to_owned() } else { format!("{found} were") };
    Diagnostic::error(Code::Arity, span, format!("`{name}` takes {}, but {given} given", counted(expected, "argument")))
}
