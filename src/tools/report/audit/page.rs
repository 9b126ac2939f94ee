//! The audit as one self-contained page.

use std::fmt::Write;

use super::{breach, has_details, legend, of, picture, scope, summary};
use crate::base::html::{escape, head, table};
use crate::tools::audit::{Audit, Offender, RuleAudit};

const STYLE: &str = "
h2 { margin: 2.5rem 0 .3rem; overflow-wrap: anywhere } h2 small { font-size: .9rem; font-weight: normal }
h3 { font-size: .9rem; margin: .6rem 0 } ul { margin: .4rem 0 0; padding-left: 1.1rem }
pre { background: #8882; border-radius: 6px; margin: 0 0 1rem; padding: .5rem 1rem; white-space: pre-wrap }
.warning { border-left: 4px solid #e69f00; background: #e69f0018; padding: .4rem 1rem; overflow-wrap: anywhere }
.summary { overflow-x: auto; white-space: nowrap } nav a { margin-right: .8rem }
svg.scene { display: block; width: 100%; background: #8881; border-radius: 4px }
svg.scene rect { fill: none; vector-effect: non-scaling-stroke; stroke-width: 2.5px }
svg.scene rect.other { stroke: #8886; stroke-width: 1px }
svg.scene text { font-size: 15px; font-weight: 600; paint-order: stroke; stroke: #fff; stroke-width: 3.5px; stroke-linejoin: round }
image { image-orientation: none }
";

pub fn page(audit: &Audit) -> String {
    let name = audit.program.file_name().unwrap_or_default().to_string_lossy();
    let mut page = head(&format!("Audit of {name}"), STYLE);
    let _ = writeln!(page, "<p>{}.</p>", escape(&scope(audit)));
    for warning in &audit.diagnostics {
        let help = warning.help.as_deref().map(|help| format!("<br><small>{}</small>", prose(help)));
        let _ = writeln!(page, "<p class=\"warning\">{}{}</p>", prose(&warning.message), help.unwrap_or_default());
    }
    let _ = write!(page, "<div class=\"summary\">{}</div>\n<p><small>", table(&summary(audit)));
    legend(audit).for_each(|(heading, meaning)| _ = writeln!(page, "<b>{heading}</b>: {meaning}<br>"));
    page += "</small></p>\n<nav>";
    let detailed = || audit.rules.iter().enumerate().filter(|(_, rule)| has_details(rule));
    detailed().for_each(|(at, rule)| _ = writeln!(page, "<a href=\"#rule-{at}\">{}</a>", escape(&rule.name)));
    page += "</nav>\n";
    page.extend(detailed().map(|(at, rule)| details(audit, at, rule)));
    page + &picture::definitions(audit)
}

fn details(audit: &Audit, at: usize, rule: &RuleAudit) -> String {
    let count = match rule.counts.annotations {
        Some(annotations) => format!("{} annotations break it", of(annotations)),
        None => format!("{} instances are broken", of(rule.counts.instances)),
    };
    let name = escape(&rule.name);
    let formula = escape(&rule.formula);
    let mut html = format!("<h2 id=\"rule-{at}\">{name} <small>line {}; {count}</small></h2>\n", rule.line);
    let _ = writeln!(html, "<pre>{formula}</pre>");
    rule.notes.iter().for_each(|note| _ = writeln!(html, "<p class=\"warning\">{name} {}</p>", prose(&note.message)));
    let _ = writeln!(html, "<main>\n{}</main>", rule.worst.iter().map(|it| card(audit, it)).collect::<String>());
    html
}

fn card(audit: &Audit, offender: &Offender) -> String {
    let mut items: Vec<_> = offender.breaches.iter().map(|it| escape(&breach(offender, it))).collect();
    items.extend((offender.count > items.len()).then(|| format!("and {} more", offender.count - items.len())));
    let heading = prose(&offender.description);
    let picture = picture::draw(audit, offender);
    format!("<section><h3>{heading}</h3>{picture}<ul><li>{}</ul></section>\n", items.join("<li>"))
}

/// A message, with what it has in backquotes as code.
fn prose(message: &str) -> String {
    let stretches = message.split('`').map(escape).enumerate();
    stretches.map(|(at, text)| if at % 2 == 1 { format!("<code>{text}</code>") } else { text }).collect()
}
