//! Metrics, and what the rules changed.

use std::fmt::Write;

use super::table;
use crate::base::diagnostic::counted;
use crate::base::html::{self, Chart, Series, escape};
use crate::nn::Epoch;
use crate::train::{Calibration, Change, Evaluation, Metrics, Repairs, Report, RuleCounts, Scores};

/// With more rules than this, only those most often broken are listed.
const MOST_RULES: usize = 20;

pub fn training(report: &Report) -> String {
    let seconds: f64 = report.seconds.values().sum();
    let learned = if report.learned_rules.is_empty() {
        String::new()
    } else {
        format!("\n// Learned weights\n{}\n", report.learned_rules.join("\n"))
    };
    format!(
        "Results on the {} set\n{}{learned}\nSaved epoch {} to {} ({seconds:.1} s on {})\n",
        report.evaluated_on,
        evaluation(&report.evaluation),
        report.epoch,
        report.model.display(),
        report.device,
    )
}

pub fn evaluation(evaluation: &Evaluation) -> String {
    let Evaluation { metrics, calibration, rules, changes, inexact, .. } = evaluation;
    let mut text = format!("Protocol: {}\n\n", metrics.protocol);

    text += &table(&metric_rows(metrics));
    if !metrics.ruled.predicts.is_empty() {
        let _ = write!(text, "\n{}", table(&predict_rows(metrics)));
    }
    calibration_line(calibration).into_iter().for_each(|line| _ = writeln!(text, "\n{line}"));
    if !rules.is_empty() {
        let _ = write!(text, "\n{}\n{}", rules_table(rules), changes_line(evaluation));
        text += if changes.is_empty() { "\n" } else { " For example:\n" };
    }
    for change in changes {
        // Names come from the data, and must not drive the terminal.
        let _ = writeln!(text, "  {}", change_line(&change.example, change).replace(char::is_control, "\u{fffd}"));
    }
    if *inexact > 0 {
        let _ = writeln!(text, "Local search stood in for exact reasoning in {}.", counted(*inexact, "example"));
    }
    text
}

/// The report that a training run leaves in its folder.
pub fn page(report: &Report) -> String {
    let Evaluation { metrics, calibration, rules, changes, .. } = &report.evaluation;
    let seconds: f64 = report.seconds.values().sum();
    let mut page = html::head("Training report", "svg.chart { max-width: 32rem }");
    let _ = writeln!(
        page,
        "<p>Kept epoch {} of {}; {seconds:.1} s on {}.</p>",
        report.epoch,
        report.history.len(),
        report.device
    );
    let curve = |title, name, value: fn(&Epoch) -> Option<f64>| {
        let points = (1..).zip(&report.history).filter_map(|(number, epoch)| Some((f64::from(number), value(epoch)?)));
        Chart { title, x_label: "epoch", series: vec![Series { name, points: points.collect() }] }.to_svg()
    };
    page += &curve("Loss", "labels and logic", |epoch| Some(epoch.loss));
    page += &curve("Validation score", "percent", |epoch| epoch.validation.map(|score| 100.0 * score));
    let _ = writeln!(page, "<h2>Results on the {} set</h2>\n<p>{}</p>", report.evaluated_on, escape(&metrics.protocol));
    page += &html::table(&metric_rows(metrics));
    calibration_line(calibration).into_iter().for_each(|line| _ = writeln!(page, "<p>{line}</p>"));
    if !rules.is_empty() {
        let items: String =
            changes.iter().map(|change| format!("<li>{}", escape(&change_line(&change.saved_name, change)))).collect();
        let table = html::table(&rule_rows(rules.iter()));
        let changed = changes_line(&report.evaluation);
        let _ = writeln!(page, "<h2>Violations</h2>\n{table}<p>{changed}</p>\n<ul>{items}</ul>");
    }
    if !report.learned_rules.is_empty() {
        let _ = writeln!(page, "<h2>Learned weights</h2>\n<pre>{}</pre>", escape(&report.learned_rules.join("\n")));
    }
    page
}

/// `None` if nothing was fitted.
pub(super) fn calibration_line(&Calibration { temperature, strength, labels, .. }: &Calibration) -> Option<String> {
    let labels = (labels > 0).then(|| counted(labels, "held-out label"))?;
    Some(format!("Fitted on {labels}: temperature {temperature}, and weighted rules at {strength} times their weight."))
}

fn changes_line(&Evaluation { changed, repairs: Repairs { mended, spoiled }, .. }: &Evaluation) -> String {
    format!("The rules changed {}: they mended {mended} and spoiled {spoiled}.", counted(changed, "answer"))
}

fn metric_rows(metrics: &Metrics) -> Vec<Vec<String>> {
    let headings = metrics.bare.shares.keys().map(|key| heading(key));
    let mut rows = vec![
        [String::new()].into_iter().chain(headings).chain(["log loss", "violations"].map(str::to_owned)).collect(),
    ];
    rows.extend(metrics.baselines.iter().map(|(name, scores)| scores_row(&heading(name), scores)));
    rows.push(scores_row("bare network", &metrics.bare));
    if metrics.tempered_log_loss != metrics.bare.log_loss {
        let blank = metrics.bare.shares.keys().map(|_| String::new());
        let cells = blank.chain([log_loss(metrics.tempered_log_loss), String::new()]);
        rows.push(["  with a temperature".to_owned()].into_iter().chain(cells).collect());
    }
    rows.push(scores_row("under the rules", &metrics.ruled));
    rows
}

fn predict_rows(Metrics { bare, ruled, .. }: &Metrics) -> Vec<Vec<String>> {
    let mut rows = vec![["", "accuracy", "F1", "log loss"].map(str::to_owned).to_vec()];
    for ((name, bare), ruled) in bare.predicts.iter().zip(ruled.predicts.values()) {
        for (source, scores) in [("bare", bare), ("under the rules", ruled)] {
            rows.push(vec![
                format!("{name}, {source}"),
                percent(scores.accuracy),
                percent(scores.f1),
                log_loss(scores.log_loss),
            ]);
        }
    }
    rows
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}", 100.0 * share))
}

fn log_loss(loss: Option<f64>) -> String {
    loss.map_or("-".to_owned(), |loss| format!("{loss:.3}"))
}

fn change_line(example: &str, Change { term, bare, ruled, rules, .. }: &Change) -> String {
    let values = |values: &[String]| if values.is_empty() { "(nothing)".to_owned() } else { values.join(" + ") };
    format!("{example}: {term}: {} -> {}  [{}]", values(bare), values(ruled), rules.join(", "))
}

fn heading(key: &str) -> String {
    match key {
        "top1" => "top-1".to_owned(),
        "top5" => "top-5".to_owned(),
        "unseen_top5" => "unseen top-5".to_owned(),
        "pair_top5" => "pair top-5".to_owned(),
        "triple_top1" => "triple top-1".to_owned(),
        "f1" => "F1".to_owned(),
        "r50" => "R@50".to_owned(),
        "r100" => "R@100".to_owned(),
        "class_pair_counts" => "class-pair counts".to_owned(),
        other => other.replace('_', " "),
    }
}

fn scores_row(name: &str, scores: &Scores) -> Vec<String> {
    let shares = scores.shares.values().copied().map(percent);
    [name.to_owned()]
        .into_iter()
        .chain(shares)
        .chain([log_loss(scores.log_loss), scores.violations.to_string()])
        .collect()
}

fn rules_table(rules: &[RuleCounts]) -> String {
    let mut shown: Vec<_> = rules.iter().collect();
    if rules.len() > MOST_RULES {
        shown.sort_by_key(|rule| std::cmp::Reverse(rule.bare));
        shown.truncate(MOST_RULES);
    }
    let rest = if shown.len() < rules.len() {
        format!("... and {} more; `--json` lists all\n", rules.len() - shown.len())
    } else {
        String::new()
    };
    table(&rule_rows(shown.into_iter())) + &rest
}

fn rule_rows<'a>(rules: impl Iterator<Item = &'a RuleCounts>) -> Vec<Vec<String>> {
    let mut rows = vec![
        ["rule", "weight", "instances", "broken by: labels", "bare", "ruled", "mended", "spoiled"]
            .map(str::to_owned)
            .to_vec(),
    ];
    rows.extend(rules.map(|rule| {
        let counts = [rule.instances, rule.labels, rule.bare, rule.ruled, rule.repairs.mended, rule.repairs.spoiled]
            .map(|count| count.to_string());
        [rule.name.clone(), rule.weight.map_or("hard".to_owned(), |weight| weight.to_string())]
            .into_iter()
            .chain(counts)
            .collect()
    }));
    rows
}
