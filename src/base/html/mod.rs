//! What all pages share. A page is one file with no scripts, and loads nothing from elsewhere.

mod chart;

pub use chart::{Chart, Series};

const STYLE: &str = "
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 1rem; align-items: start }
section { border: 1px solid #8885; border-radius: 6px; padding: .2rem 1rem .8rem; overflow-wrap: anywhere }
small { opacity: .7 } meter { width: 100% } table { border-collapse: collapse; margin: 1rem 0 }
td, th { padding: .1rem .8rem; text-align: right; font-variant-numeric: tabular-nums }
th { border-bottom: 1px solid #8885 } td:first-child, th:first-child { text-align: left }
svg.chart { width: 100%; max-width: 34rem } svg.chart text { fill: currentColor; font-size: 12px }
";

/// Safe between tags and inside quoted attributes.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// All that comes before a page's content. `style` is added to the shared rules.
pub fn head(title: &str, style: &str) -> String {
    let title = escape(title);
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>{title}</title>\n<style>{STYLE}{style}</style>\n<h1>{title}</h1>\n"
    )
}

/// The first row is the heading.
pub fn table(rows: &[Vec<String>]) -> String {
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "<th>" } else { "<td>" };
        cells.iter().fold("<tr>".to_owned(), |row, cell| row + tag + &escape(cell)) + "\n"
    };
    format!("<table>\n{}</table>\n", rows.iter().enumerate().map(row).collect::<String>())
}
