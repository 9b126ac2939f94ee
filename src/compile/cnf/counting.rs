//! The comments of a DIMACS file that say what to count, as the model counting competition writes them.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::Lit;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result, Severity};
use crate::base::source::lines;

/// The weight of each literal by its index, if the file has any `c p weight` line.
///
/// A projection is refused, since the count over all variables would pass for its answer. The
/// older forms of both get a warning: their tools disagree on what they mean.
pub fn parse_weights(
    path: &Path,
    text: &str,
    variable_count: usize,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<Vec<f64>>> {
    let directives = Directives::read(path, text, variable_count)?;
    let warning =
        |line: usize, message: &str| Diagnostic { severity: Severity::Warning, ..problem(path, line, message) };
    if let Some(line) = directives.shown.narrowing_line(variable_count) {
        if !directives.is_declared_unprojected {
            let message = "`c p show` asks for a projected count, and lensr counts only over all variables";
            return Err(problem(path, line, message)
                .help("remove the `c p show` lines to count over all of them")
                .into());
        }
        warnings.push(warning(line, "`c p show` is ignored, since the `c t` line asks for no projection"));
    }
    if let Some(line) = directives.independent.narrowing_line(variable_count) {
        warnings.push(
            warning(line, "`c ind` is ignored, so the count is over all variables")
                .help("it equals the projected count only if the listed variables determine the others"),
        );
    }
    if let Some(line) = directives.older_weights_line {
        warnings.push(warning(line, "weights in this form are ignored").help("write them as in `c p weight -1 0.7 0`"));
    }
    directives.all_weights(path)
}

fn problem(path: &Path, line: usize, message: &str) -> Diagnostic {
    Diagnostic::error(Code::Data, Place::in_file(path, line, 1), format!("`{}`: {message}", path.display()))
}

#[derive(Default)]
struct Directives {
    /// For each literal, its weight and the line that gives it. Empty if no line gives any.
    weights: Vec<Option<(f64, usize)>>,
    older_weights_line: Option<usize>,
    is_declared_unprojected: bool,
    shown: Projection,
    independent: Projection,
}

impl Directives {
    fn read(path: &Path, text: &str, variable_count: usize) -> Result<Self> {
        let mut this = Self::default();
        let numbered = (1..).zip(lines(text).map(str::trim)).take_while(|(_, text)| !text.starts_with('%'));
        for (line, text) in numbered.filter(|(_, text)| text.starts_with(['c', 'w'])) {
            match text.split_whitespace().collect::<Vec<_>>()[..] {
                ["c", "p", "weight", ref fields @ ..] => {
                    this.add_weight(fields, line, variable_count).map_err(|cause| problem(path, line, &cause))?
                }
                ["c", "p", "show", ref fields @ ..] => this.shown.add(fields, line),
                ["c", "ind", ref fields @ ..] => this.independent.add(fields, line),
                ["c", "t", "mc" | "wmc"] => this.is_declared_unprojected = true,
                ["w", ..] => this.older_weights_line = this.older_weights_line.or(Some(line)),
                ["c", "weights", first, ..] if first.parse::<f64>().is_ok() => {
                    this.older_weights_line = this.older_weights_line.or(Some(line))
                }
                _ => {}
            }
        }
        Ok(this)
    }

    fn add_weight(&mut self, fields: &[&str], line: usize, variable_count: usize) -> std::result::Result<(), String> {
        let (&[literal, weight] | &[literal, weight, "0"]) = fields else {
            return Err("expected `c p weight LITERAL WEIGHT 0`".to_owned());
        };
        let is_declared = |number: &i32| (1..=variable_count).contains(&(number.unsigned_abs() as usize));
        let Some(lit) = literal.parse().ok().filter(is_declared).map(Lit::from_dimacs) else {
            return Err(format!(
                "`{literal}` is not a literal of the {variable_count} variables that the header declares"
            ));
        };
        let Some(value) = fraction(weight) else {
            return Err(format!(
                "expected a weight such as 0.3, 3e-5 or 1/3, within the range of a double, found `{weight}`"
            ));
        };
        self.weights.resize(2 * variable_count, None);
        match self.weights[lit.index()].replace((value, line)) {
            Some((earlier, at)) if earlier != value => {
                Err(format!("line {at} gives the literal {literal} another weight"))
            }
            _ => Ok(()),
        }
    }

    /// A variable with no weights counts each way once. A lone weight is a probability.
    fn all_weights(&self, path: &Path) -> Result<Option<Vec<f64>>> {
        let weight = |index: usize| match (self.weights[index], self.weights[index ^ 1]) {
            (Some((own, _)), _) => Ok(own),
            (None, None) => Ok(1.0),
            (None, Some((opposite, _))) if (0.0..=1.0).contains(&opposite) => Ok(1.0 - opposite),
            (None, Some((_, line))) => {
                let missing = Lit(index as u32).to_dimacs();
                let message = format!("this weight is no probability, so the literal {missing} needs one too");
                Err(problem(path, line, &message).into())
            }
        };
        (!self.weights.is_empty()).then(|| (0..self.weights.len()).map(weight).collect()).transpose()
    }
}

/// `None` also for a number that a double would round to zero or infinity.
fn fraction(text: &str) -> Option<f64> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    let value = numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?;
    let digits = numerator.split(['e', 'E']).next()?;
    let is_written_as_zero = digits.chars().all(|character| "+-.0".contains(character));
    (value.is_normal() || value == 0.0 && is_written_as_zero).then_some(value)
}

/// The variables that some lines list.
#[derive(Default)]
struct Projection {
    first_line: Option<usize>,
    variables: FxHashSet<usize>,
}

impl Projection {
    /// A line with anything but numbers is an ordinary comment.
    fn add(&mut self, fields: &[&str], line: usize) {
        if let Some(variables) = fields.iter().map(|field| field.parse().ok()).collect::<Option<Vec<usize>>>() {
            self.first_line.get_or_insert(line);
            self.variables.extend(variables);
        }
    }

    /// The first of the lines, if together they leave a variable out.
    fn narrowing_line(&self, variable_count: usize) -> Option<usize> {
        self.first_line.filter(|_| !(1..=variable_count).all(|variable| self.variables.contains(&variable)))
    }
}
