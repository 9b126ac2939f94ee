//! One self-contained page for browsing a topic model. It has no scripts.

use std::fmt::Write;

use super::files::Assignment;
use super::summary::TopicEvaluation;
use crate::base::html::{escape, head};

const TOP_DOCUMENTS: usize = 10;

pub fn page(evaluation: &TopicEvaluation, documents: &[Assignment]) -> String {
    let mut page = head("Topics", "td:last-child, th:last-child { text-align: left }");
    let _ = writeln!(page, "<p>{}</p>\n<main>", escape(&evaluation.metrics.protocol));
    let largest = evaluation.topics.iter().map(|topic| topic.share).fold(0.0, f64::max);
    for (index, topic) in evaluation.topics.iter().enumerate() {
        let share = 100.0 * topic.share;
        let bare = 100.0 * topic.share_without_rules;
        let _ = write!(
            page,
            "<section><h3>{} <small>{share:.1}% of tokens; {bare:.1}% without the rules</small></h3>",
            escape(&topic.name)
        );
        let _ = write!(
            page,
            "<meter max=\"{largest}\" value=\"{}\"></meter><p>{}</p>",
            topic.share,
            escape(&topic.top_words.join(", "))
        );
        if !topic.new_terms.is_empty() {
            let _ = write!(page, "<p><small>New terms:</small> {}</p>", escape(&topic.new_terms.join(", ")));
        }
        let mut ranked: Vec<_> = documents.iter().collect();
        ranked.sort_by(|left, right| right.shares[index].total_cmp(&left.shares[index]));
        let items = ranked.iter().take(TOP_DOCUMENTS).map(|document| {
            format!("<li>{} <small>{:.0}%</small>", escape(document.id), 100.0 * document.shares[index])
        });
        let _ = writeln!(
            page,
            "<details><summary>Typical documents</summary><ol>{}</ol></details></section>",
            items.collect::<String>()
        );
    }
    page += "</main>\n";
    if !evaluation.rules.is_empty() {
        page += "<h2>Rules</h2>\n<table><tr><th>Rule<th>Weight<th>Instances<th>Broken without the rules<th>Broken<th>Plan\n";
        for rule in &evaluation.rules {
            let weight = rule.weight.map_or("hard".to_owned(), |weight| weight.to_string());
            let _ = writeln!(
                page,
                "<tr><td>{}<td>{weight}<td>{:.0}<td>{:.0}<td>{:.0}<td>{}",
                escape(&rule.plan.rule),
                rule.plan.instances,
                rule.bare,
                rule.ruled,
                rule.plan.plan
            );
        }
        page += "</table>\n";
    }
    page
}
