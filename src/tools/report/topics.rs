//! Topics, their rules and their scores.

use std::fmt::Write;

use super::table;
use crate::train::topics::{TopicEvaluation, TopicReport, TopicScores};

pub fn training(report: &TopicReport) -> String {
    let (seconds, folder): (f64, _) = (report.seconds.values().sum(), &report.model);
    format!(
        "{}\nSaved to {} ({seconds:.1} s); browse {}\n",
        evaluation(&report.evaluation),
        folder.display(),
        folder.join("topics.html").display()
    )
}

pub fn evaluation(TopicEvaluation { metrics, topics, rules }: &TopicEvaluation) -> String {
    let mut text = String::new();
    for topic in topics {
        let share = 100.0 * topic.share;
        let bare = 100.0 * topic.share_without_rules;
        let _ = writeln!(
            text,
            "{} ({share:.1}% of tokens; {bare:.1}% without the rules)\n    {}",
            topic.name,
            topic.top_words.join(" ")
        );
        if !topic.new_terms.is_empty() {
            let _ = writeln!(text, "    new terms: {}", topic.new_terms.join(" "));
        }
    }
    let row = |name: &str, scores: &TopicScores| {
        let TopicScores { q, held_out_q, perplexity, coherence, label_accuracy, violations } = *scores;
        let cells = [(q, 0), (held_out_q, 0), (perplexity, 0), (coherence, 3), (label_accuracy, 3), (violations, 0)];
        [name.replace('_', " ")]
            .into_iter()
            .chain(cells.map(|(value, places)| value.map_or("-".to_owned(), |value| format!("{value:.places$}"))))
            .collect()
    };
    let mut rows = vec![
        ["", "Q", "held-out Q", "perplexity", "coherence", "label accuracy", "violations"].map(str::to_owned).to_vec(),
    ];
    rows.extend(metrics.baselines.iter().map(|(name, scores)| row(name, scores)));
    rows.extend([row("without the rules", &metrics.bare), row("under the rules", &metrics.ruled)]);
    let _ = write!(text, "\nProtocol: {}\n\n{}", metrics.protocol, table(&rows));

    let mut rows = vec![["rule", "weight", "instances", "broken: without", "with"].map(str::to_owned).to_vec()];
    rows.extend(rules.iter().map(|rule| {
        let names = [rule.plan.rule.clone(), rule.weight.map_or("hard".to_owned(), |weight| weight.to_string())];
        names
            .into_iter()
            .chain([rule.plan.instances, rule.bare, rule.ruled].map(|count| format!("{count:.0}")))
            .collect()
    }));
    if rules.is_empty() { text } else { text + "\n" + &table(&rows) }
}
