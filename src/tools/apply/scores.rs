//! Where each kind of example keeps another model's scores, and what they are as logits.

use super::records::RecordView;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::parallel::first_error;
use crate::data::scenes::Scene;
use crate::data::table::{Kind, Row};
use crate::data::{ColumnId, Example, Lookup};
use crate::dataset::records::{self, Record, arrange_scores};
use crate::dataset::scene_labels;
use crate::engine::{logits_of_probabilities, look_like_probabilities};
use crate::ground::Layout;
use crate::lang::program::{PredictId, Program};
use crate::train::{SceneTask, TableTask, View};

/// This many examples tell whether logits are really probabilities.
const EXAMPLES_LOOKED_AT: usize = 100;

pub trait Scored: View {
    /// One for each logit, in order.
    fn scores(program: &Program, example: &Self::Example, layout: &Layout) -> Result<Vec<f64>>;

    fn may_have_labels(program: &Program, example: &Self::Example) -> bool;

    /// Fails if the example's file has logits that [`scores`](Self::scores) would pass over. Probabilities need no such
    /// check, since those of a `one of` must add up to 1.
    fn refuse_unread_scores(_: &Program, _: &Self::Example, _: &Layout) -> Result<()> {
        Ok(())
    }
}

impl Scored for RecordView {
    fn scores(program: &Program, record: &Record, layout: &Layout) -> Result<Vec<f64>> {
        records::scores(program, record, layout)
    }

    fn may_have_labels(_: &Program, record: &Record) -> bool {
        record.is_labelled()
    }
}

impl Scored for SceneTask {
    fn scores(program: &Program, scene: &Scene, layout: &Layout) -> Result<Vec<f64>> {
        let scores = serde_json::from_str(scene.scores.as_deref().unwrap_or("null")).map_err(|error| error.to_string());
        Ok(scores
            .and_then(|scores| arrange_scores(program, &scores, layout))
            .map_err(|cause| problem(scene, &cause))?)
    }

    fn may_have_labels(program: &Program, scene: &Scene) -> bool {
        scene_labels::is_labelled(program, scene)
    }
}

impl Scored for TableTask {
    fn scores(program: &Program, row: &Row, layout: &Layout) -> Result<Vec<f64>> {
        score_columns(program, layout).map(|name| score(row, &name)).collect()
    }

    /// With a value left out, or a `bool` that has a logit for false as well, the other scores would mean something else.
    fn refuse_unread_scores(program: &Program, row: &Row, layout: &Layout) -> Result<()> {
        let read: Vec<_> = score_columns(program, layout).filter_map(|name| find_column(row, &name)).collect();
        let names = row.table.header.names.names();
        let term = |column: ColumnId| names[column.index()].rsplit_once(':').map(|(term, _)| term);
        let is_unread = |column: &ColumnId| {
            row.table.has(*column) && !read.contains(column) && read.iter().any(|&other| term(other) == term(*column))
        };
        let Some(unread) = (0..names.len()).map(ColumnId::new).filter(|&it| term(it).is_some()).find(is_unread) else {
            return Ok(());
        };
        let path = row.table.path();
        let message = format!("`{}`: the column `{}` scores no declared value", path.display(), names[unread.index()]);
        let help = "declare the value or remove the column; a `bool` has only `NAME:true`, whose logit is that of true less that of false";
        Err(Diagnostic::error(Code::Data, path, message).help(help).into())
    }

    fn may_have_labels(program: &Program, row: &Row) -> bool {
        program.predicts.iter().flat_map(|predict| predict.labels.columns()).any(|column| row.table.has(column))
    }
}

/// The name of each logit's column.
fn score_columns(program: &Program, layout: &Layout) -> impl Iterator<Item = String> {
    terms(program, layout).flat_map(|(id, place)| {
        let predict = &program.predicts[id];
        let term = program.term_name(id, &layout.arguments(id, place));
        predict
            .values
            .iter()
            .map(move |value| format!("{term}:{}", if predict.sort().is_some() { value } else { "true" }))
    })
}

fn find_column(row: &Row, name: &str) -> Option<ColumnId> {
    [name, &name.replace(", ", ",")].into_iter().find_map(|name| match row.table.header.names.find(name) {
        Lookup::Found(column) if row.table.has(ColumnId(column)) => Some(ColumnId(column)),
        _ => None,
    })
}

fn score(row: &Row, name: &str) -> Result<f64> {
    let Some(column) = find_column(row, name) else {
        let message = format!("`{}` has no column `{name}`", row.table.path().display());
        let help = "scores are in the columns `NAME:VALUE`, or `NAME:true` for a `bool`";
        return Err(Diagnostic::error(Code::Data, row.table.path(), message).help(help).into());
    };
    let text = row.text(column).unwrap_or_default();
    // The table's own reading knows of decimal commas, but not of `-inf`.
    let is_number = matches!(row.table.header.kinds[column.index()], Kind::Number);
    let converted = || row.check(column).ok().filter(|()| is_number).map(|()| row.cell(column));
    let number = text.parse().ok().or_else(converted).filter(|number: &f64| !number.is_nan());
    Ok(number.ok_or_else(|| row.error(column, text, "is not a score"))?)
}

fn terms(program: &Program, layout: &Layout) -> impl Iterator<Item = (PredictId, usize)> {
    program.predict_ids().flat_map(|id| (0..layout.block(id).rows).map(move |row| (id, row)))
}

fn problem(example: &impl Example, cause: &str) -> Diagnostic {
    Diagnostic::error(Code::Data, Place::Nowhere, format!("{}: {cause}", example.describe()))
}

pub fn logits<V: Scored>(
    program: &Program,
    example: &V::Example,
    layout: &Layout,
    are_logits: bool,
) -> Result<Vec<f64>> {
    let mut scores = V::scores(program, example, layout)?;
    let mut rest = scores.as_mut_slice();
    for (id, block) in program.predict_ids().zip(layout.predicted()) {
        let own = rest.split_off_mut(..block.rows * block.width).expect("each term has its scores");
        let fault = |row: usize, cause: &str| {
            problem(example, &format!("the scores of `{}` {cause}", program.term_name(id, &layout.arguments(id, row))))
        };
        for (row, scores) in own.chunks(block.width).enumerate() {
            if scores.iter().any(|score| score.is_nan() || *score == f64::INFINITY) {
                return Err(fault(row, "hold one that is empty, NaN or +inf").into());
            }
            if block.is_one_of && scores.iter().all(|score| *score == f64::NEG_INFINITY) {
                return Err(fault(row, "are all -inf, which leaves it no value").into());
            }
        }
        if !are_logits {
            let logits = logits_of_probabilities(own, block.width, block.is_one_of).map_err(|(row, cause)| {
                let error = fault(row, &format!("{cause}, so they cannot be probabilities"));
                error.help("if they are logits or log probabilities, pass `--logits`")
            })?;
            own.copy_from_slice(&logits);
        }
    }
    Ok(scores)
}

/// Checks all scores before any answer is written, since a mistake in them is seldom in one example alone.
/// Gives a warning if logits look like probabilities.
pub fn review<V: Scored>(
    view: &V,
    program: &Program,
    examples: &[V::Example],
    are_logits: bool,
) -> Result<Option<Diagnostic>> {
    if are_logits && let Some(first) = examples.first() {
        V::refuse_unread_scores(program, first, &Layout::new(program, first)?)?;
    }
    let read = |example: &V::Example| {
        let layout = Layout::new(program, example)?;
        logits::<V>(program, example, &layout, are_logits).map(|logits| (layout, logits))
    };
    first_error(examples, |example| view.check(program, example).map_or(Ok(()), |()| read(example).map(drop)))?;
    if !are_logits {
        return Ok(None);
    }
    let first: Vec<_> = examples.iter().take(EXAMPLES_LOOKED_AT).filter_map(|example| read(example).ok()).collect();
    let by_predict = first.iter().flat_map(|(layout, logits)| {
        let own = layout.predicted().iter().scan(&logits[..], |rest, block| rest.split_off(..block.rows * block.width));
        program.predicts.iter().zip(own)
    });
    let warning = Diagnostic::warning(Code::Data, Place::Nowhere, "these logits look like probabilities");
    Ok(look_like_probabilities(by_predict).then(|| warning.help("if they are, leave out `--logits`")))
}
