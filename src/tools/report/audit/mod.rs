//! The audit as text, and the wording that its page shares.

mod page;
mod picture;

use std::fmt::Write;

pub use page::page;

use super::table;
use crate::base::diagnostic::counted;
use crate::tools::audit::{Audit, Breach, Offender, RuleAudit, Share};

/// A column of the summary: its heading, what it means, and its cell for a rule that has one.
type Column = (&'static str, &'static str, fn(&RuleAudit) -> Option<String>);

const COLUMNS: [Column; 9] = [
    ("rule", "", |rule| Some(rule.name.clone())),
    ("weight", "", |rule| Some(rule.weight.map_or("hard".to_owned(), |weight| weight.to_string()))),
    ("applies", "instances whose condition the labels meet", |rule| Some(grouped(rule.counts.instances.applies))),
    ("broken", "", |rule| Some(grouped(rule.counts.instances.broken))),
    ("share", "", |rule| percentage(rule.counts.instances)),
    ("suggested", "a weight: the log odds that the labels keep the rule where it applies", |rule| {
        rule.suggested_weight.map(|weight| format!("{weight:.1}"))
    }),
    ("annotations", "those that break the rule, each taken alone; an instance merges all those of a pair", |rule| {
        rule.counts.annotations.map(of)
    }),
    ("false", "instances that the evidence alone makes false, which training drops", |rule| {
        unless_zero(rule.counts.false_on_evidence)
    }),
    ("skipped", "instances that an empty cell leaves undecided", |rule| unless_zero(rule.counts.skipped)),
];

pub fn text(audit: &Audit) -> String {
    let mut text = format!("{}\n\n{}\n", scope(audit), table(&summary(audit)));
    legend(audit).for_each(|(heading, meaning)| _ = writeln!(text, "{heading}: {meaning}"));
    for rule in audit.rules.iter().filter(|rule| has_details(rule)) {
        let _ = writeln!(text, "\n{} ({}:{})", rule.name, rule.file, rule.line);
        rule.notes.iter().for_each(|note| _ = writeln!(text, "  {}", note.message));
        for offender in &rule.worst {
            let more = if offender.count > 1 { format!(", and {} more", offender.count - 1) } else { String::new() };
            let _ = writeln!(text, "  {}: {}{more}", offender.description, breach(offender, &offender.breaches[0]));
        }
    }
    text
}

fn scope(audit: &Audit) -> String {
    let rules = counted(audit.rules.len(), "rule");
    let examples = counted(audit.examples, audit.noun);
    format!("{rules} against the labels of {examples} in {}", audit.file)
}

/// Those that some rule has a cell in.
fn columns(audit: &Audit) -> impl Iterator<Item = &'static Column> {
    COLUMNS.iter().filter(|(.., cell)| audit.rules.iter().any(|rule| cell(rule).is_some()))
}

fn summary(audit: &Audit) -> Vec<Vec<String>> {
    let shown: Vec<_> = columns(audit).collect();
    let row = |rule| shown.iter().map(|(.., cell)| cell(rule).unwrap_or("-".to_owned())).collect();
    let headings = shown.iter().map(|&&(heading, ..)| heading.to_owned()).collect();
    std::iter::once(headings).chain(audit.rules.iter().map(row)).collect()
}

fn legend(audit: &Audit) -> impl Iterator<Item = (&'static str, &'static str)> {
    columns(audit).map(|&(heading, meaning, _)| (heading, meaning)).filter(|(_, meaning)| !meaning.is_empty())
}

fn has_details(rule: &RuleAudit) -> bool {
    !rule.notes.is_empty() || !rule.worst.is_empty()
}

/// The labels at fault, then whatever else the instance reads.
fn breach(offender: &Offender, Breach { binding, labels, .. }: &Breach) -> String {
    let cause = if labels.is_empty() { "false whatever is predicted".to_owned() } else { labels.join(", ") };
    let unnamed = binding.iter().filter(|(_, value)| labels.iter().all(|label| !label.contains(value.as_str())));
    let context: Vec<_> = unnamed.chain(&offender.cells).map(|(name, value)| format!("{name} = {value}")).collect();
    if context.is_empty() { cause } else { format!("{cause}, where {}", context.join(", ")) }
}

fn of(Share { applies, broken }: Share) -> String {
    format!("{} of {}", grouped(broken), grouped(applies))
}

fn percentage(Share { applies, broken }: Share) -> Option<String> {
    (applies > 0).then(|| format!("{:.1}%", 100.0 * broken as f64 / applies as f64))
}

fn unless_zero(count: usize) -> Option<String> {
    (count > 0).then(|| grouped(count))
}

/// "4,345".
fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
