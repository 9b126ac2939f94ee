//! How records are scored: whole examples right, and each `predict`'s accuracy, F1 and log loss.

use indexmap::IndexMap;

use crate::base::diagnostic::{Result, counted};
use crate::data::NONE;
use crate::dataset::records::{self, Record};
use crate::ground::{Label, Layout};
use crate::lang::program::{Predict, Program};
use crate::train::{PredictScores, Shares, Tally, View, label_loss};

pub struct RecordView;

impl View for RecordView {
    type Example = Record;

    const NOUN: &str = "record";

    fn name(record: &Record) -> serde_json::Value {
        record.written_id()
    }

    fn labels(program: &Program, record: &Record, layout: &Layout) -> Result<Vec<Label>> {
        records::labels(program, record, layout)
    }

    fn tally<'a>(&'a self, program: &'a Program) -> impl Tally<Record> + 'a {
        let values = |predict: &Predict| if predict.is_one_of() { predict.values.len() } else { 2 };
        let counts = |predict| PredictTally { by_value: vec![Counts::default(); values(predict)], log_loss: 0.0 };
        RecordTally { program, labelled: 0, right: 0, predicts: program.predicts.iter().map(counts).collect() }
    }
}

struct RecordTally<'a> {
    program: &'a Program,
    labelled: usize,
    right: usize,
    predicts: Vec<PredictTally>,
}

struct PredictTally {
    /// For a `one of` its values, and otherwise no and yes.
    by_value: Vec<Counts>,
    log_loss: f64,
}

/// How often a value is the label, the answer, and both.
#[derive(Clone, Copy, Default)]
struct Counts {
    labels: usize,
    answers: usize,
    both: usize,
}

impl Tally<Record> for RecordTally<'_> {
    fn add(&mut self, _: &Record, layout: &Layout, labels: &[Label], probabilities: &[f64], world: &[u32]) {
        let mut is_right = !labels.is_empty();
        for label @ &(variable, truth) in labels {
            let tally = &mut self.predicts[layout.block_at(layout.values(variable).start)];
            let answer = world[variable.index()];
            tally.by_value[truth as usize].labels += 1;
            tally.by_value[answer as usize].answers += 1;
            tally.by_value[answer as usize].both += usize::from(answer == truth);
            tally.log_loss += label_loss(layout, label, probabilities);
            is_right &= answer == truth;
        }
        self.labelled += usize::from(!labels.is_empty());
        self.right += usize::from(is_right);
    }

    fn shares(&mut self) -> Shares {
        IndexMap::from([("exact_match".to_owned(), share(self.right as f64, self.labelled))])
    }

    fn by_predict(&self) -> IndexMap<String, PredictScores> {
        let each = self.program.predicts.iter().zip(&self.predicts);
        each.map(|(predict, tally)| (predict.name.clone(), tally.scores(predict))).collect()
    }

    fn protocol(&self) -> String {
        format!(
            "{}; F1 is that of \"yes\", or for a `one of` micro-averaged over all but `none` if it has that value, and otherwise macro-averaged",
            counted(self.labelled, "labelled record")
        )
    }
}

impl PredictTally {
    fn scores(&self, predict: &Predict) -> PredictScores {
        let all = Counts::total(self.by_value.iter());
        let negative =
            if predict.is_one_of() { predict.values.iter().position(|value| value == NONE) } else { Some(0) };
        // With no negative value, a micro-average would only repeat the accuracy.
        let f1 = match negative {
            Some(at) => Counts::total(self.by_value[..at].iter().chain(&self.by_value[at + 1..])).f1(),
            None => {
                let each: Vec<_> = self.by_value.iter().filter_map(Counts::f1).collect();
                share(each.iter().sum(), each.len())
            }
        };
        PredictScores { accuracy: share(all.both as f64, all.labels), f1, log_loss: share(self.log_loss, all.labels) }
    }
}

impl Counts {
    fn total<'a>(counts: impl Iterator<Item = &'a Self>) -> Self {
        counts.fold(Self::default(), |sum, it| Self {
            labels: sum.labels + it.labels,
            answers: sum.answers + it.answers,
            both: sum.both + it.both,
        })
    }

    fn f1(&self) -> Option<f64> {
        share(2.0 * self.both as f64, self.labels + self.answers)
    }
}

fn share(part: f64, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part / whole as f64)
}
