//! One example's prediction, with and without the rules.

use std::fmt::Write;

use super::table;
use crate::base::diagnostic::counted;
use crate::train::{Breach, Explanation, RuleEffect, Shift, TermChange};

/// Longer lists are cut short. `--json` has them whole.
const MOST_TERMS: usize = 30;
const MOST_UNCHANGED: usize = 10;
const MOST_OF_A_KIND: usize = 6;

pub fn text(Explanation { example, terms, rules, exact, calibration }: &Explanation) -> String {
    let changed = terms.iter().filter(|term| term.changed).count();
    let mut text = format!("Example {example}: the rules change {changed} of {}.\n\n", counted(terms.len(), "answer"));
    let answer = |values: &[(String, f64)]| match values {
        [] => "(nothing)".to_owned(),
        _ => shortened(values.iter().map(|(value, chance)| format!("{value} {}", percent(*chance))).collect(), " + "),
    };
    let mut shown: Vec<_> = terms.iter().collect();
    let doubt = |term: &TermChange| term.bare.iter().map(|(_, chance)| 1.0 - chance).fold(0.0, f64::max);
    shown.sort_by(|left, right| right.changed.cmp(&left.changed).then(doubt(right).total_cmp(&doubt(left))));
    shown.truncate((changed + MOST_UNCHANGED).min(MOST_TERMS));
    let mut rows = vec![["", "bare network", "under the rules", ""].map(str::to_owned).to_vec()];
    for term in &shown {
        rows.push(vec![
            term.term.clone(),
            answer(&term.bare),
            answer(&term.ruled),
            if term.changed { "changed" } else { "" }.to_owned(),
        ]);
    }
    table(&rows).lines().for_each(|line| text.extend([line.trim_end(), "\n"]));
    if terms.len() > shown.len() {
        let _ = writeln!(text, "... and {} more; `--json` lists all", terms.len() - shown.len());
    }
    rules.iter().for_each(|rule| text += &effect(rule));
    text += &super::classifier::calibration_line(calibration).map_or(String::new(), |line| format!("\n{line}\n"));
    if !exact {
        text += "\nA part is too large to compile. Local search chose its answers, and the probabilities there are the bare network's.\n";
    }
    // Names come from the data, and must not drive the terminal.
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

fn effect(RuleEffect { name, weight, file, line, source, shift, broken }: &RuleEffect) -> String {
    let weight = weight.map_or("hard".to_owned(), |weight| format!("weight {weight}"));
    let mut text = format!(
        "\n{file}:{line}: rule {name} ({weight})\n    {}\n",
        source.split_whitespace().collect::<Vec<_>>().join(" ")
    );
    if let Some(Shift { term, value, without, with }) = shift {
        let _ = writeln!(text, "  moves `{value}` of {term} from {} to {}", percent(*without), percent(*with));
    }
    for Breach { terms, by_bare, by_ruled } in broken.iter().take(MOST_OF_A_KIND) {
        let verdict = match (by_bare, by_ruled) {
            (true, false) => "mended",
            (true, true) => "still broken",
            (false, _) => "broken to keep others",
        };
        let _ = writeln!(text, "  {verdict}: {}", shortened(terms.clone(), "; "));
    }
    if broken.len() > MOST_OF_A_KIND {
        let _ = writeln!(text, "  ... and {} more", broken.len() - MOST_OF_A_KIND);
    }
    text
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn shortened(mut items: Vec<String>, separator: &str) -> String {
    if items.len() > MOST_OF_A_KIND {
        let rest = items.drain(MOST_OF_A_KIND..).count();
        items.push(format!("{rest} more"));
    }
    items.join(separator)
}
