//! `predict class(Object)` makes `o is hat` read the prediction. Beside a predicted class of any other name it still
//! reads the given one, which gets a warning.

use super::Elaborator;
use super::resolve::Resolved;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::data::scenes::{CLASS, OBJECT};
use crate::data::{Lookup, SortId};
use crate::lang::program::{LabelSource, Predict, PredictId};

impl<'a> Elaborator<'a> {
    pub(super) fn predicted_class(&self) -> Option<PredictId> {
        let is_class = |it: &Option<Predict>| it.as_ref().is_some_and(|it| matches!(it.labels, LabelSource::Classes));
        self.signature.predicts.iter().position(is_class).map(PredictId::new)
    }

    /// `object`, of the sort `entities`, is being tested against `classes`.
    pub(super) fn note_predicted_class(&mut self, object: &Resolved<'a>, entities: SortId, classes: &Resolved<'a>) {
        // Other kinds of data give the same ids to sorts of their own.
        if entities != OBJECT || self.sort_name(entities) != "Object" {
            return;
        }
        let Some(predict) = self.signature.predicts.iter().flatten().find(|predict| self.is_class(predict)) else {
            return;
        };
        let predicted = &predict.name;
        let subject = object.span.text();
        let tested = classes.written.map_or(classes.span, |name| &name.span).text();
        let message =
            format!("testing `{subject}` against `{tested}` reads its given class, and not the predicted one");
        let help = format!(
            "write `{predicted}({subject}) is {tested}` for the prediction, or `{subject}.class is {tested}` for the \
             given class; in place of a quantifier's `in`, make that a condition of its formula"
        );
        let warning = Diagnostic::warning(Code::AmbiguousName, object.span, message);
        self.report::<()>(&object.scope, warning.label(&predict.span, "the class is predicted here").help(help));
    }

    /// Whether it is named as the class is, or all its values are classes.
    fn is_class(&self, predict: &Predict) -> bool {
        let Some(sort) = predict.sort().filter(|_| predict.arguments == [OBJECT]) else { return false };
        let classes = self.signature.sorts[CLASS].labels();
        let is_listed = |value: &String| classes.is_some_and(|classes| classes.find(value) != Lookup::Missing);
        sort == CLASS || predict.name == "class" || predict.values.iter().all(is_listed)
    }
}
