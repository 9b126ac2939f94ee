//! The results of the entailment task.

use super::table;
use crate::base::html::{self, Chart, Series};
use crate::tools::entail::EntailReport;

fn accuracies(report: &EntailReport) -> Vec<Vec<String>> {
    let baselines = report.baselines.iter().map(|(name, accuracy)| (name.replace('_', " "), accuracy));
    let method = match report.method {
        "moments" if report.true_by_construction == 1.0 => "parity moments (true by construction)",
        "moments" if report.true_by_construction > 0.0 => "parity moments (partly true by construction)",
        "moments" => "parity moments",
        embedder => embedder,
    };
    let rows = baselines.chain([(method.to_owned(), &report.accuracy)]);
    let rows = rows.map(|(name, accuracy)| vec![name, format!("{:.2}", 100.0 * accuracy)]);
    std::iter::once(vec![String::new(), "accuracy".to_owned()]).chain(rows).collect()
}

fn protocol(EntailReport { formulas, held_out_assignments, .. }: &EntailReport) -> String {
    format!(
        "Trained on {} formulas, and scored on {held_out_assignments} assignments of {} others. Left out: {} repeated, or with only one kind of assignment.",
        formulas["train"], formulas["held_out"], formulas["skipped"]
    )
}

/// What a reader must know before comparing the score with a trained embedder's.
fn caveats(report: &EntailReport) -> Vec<String> {
    let mut caveats = Vec::new();
    if report.settings.paper.is_none() {
        caveats.push("The parity moments are computed exactly, and only the classifier is trained.".to_owned());
    }
    if report.true_by_construction > 0.0 {
        caveats.push(format!(
            "For formulas of up to {} variables one of the classifier's inputs is the answer, so their score tests nothing. They have {:.1}% of the held-out assignments.",
            report.settings.channels.ilog2(),
            100.0 * report.true_by_construction
        ));
    }
    caveats
}

pub fn text(report: &EntailReport) -> String {
    let caveats: String = caveats(report).iter().map(|caveat| format!("\n{caveat}\n")).collect();
    format!("{}\n\n{}{caveats}", protocol(report), table(&accuracies(report)))
}

pub fn page(report: &EntailReport) -> String {
    let mut page =
        format!("{}<p>{}</p>\n{}", html::head("Entailment", ""), protocol(report), html::table(&accuracies(report)));
    page.extend(caveats(report).iter().map(|caveat| format!("<p>{}</p>\n", html::escape(caveat))));
    for (name, losses) in report.losses.iter().filter(|(name, _)| **name != "baseline") {
        let window = losses.len().div_ceil(50).max(1);
        let mean = |losses: &[f32]| f64::from(losses.iter().sum::<f32>()) / losses.len() as f64;
        let points =
            (1..).zip(losses.chunks(window)).map(|(at, losses)| ((at * window) as f64, mean(losses))).collect();
        page += &Chart {
            title: "Convergence",
            x_label: "step",
            series: vec![Series { name: &format!("loss of the {name}"), points }],
        }
        .to_svg();
    }
    let points = report.distance_by_flips.iter().map(|(&flips, &distance)| (flips as f64, distance)).collect();
    let series = vec![Series { name: "mean distance to the formula", points }];
    page + &Chart { title: "Distance against satisfaction", x_label: "flips needed to satisfy it", series }.to_svg()
}
