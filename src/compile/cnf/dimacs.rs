//! DIMACS files as they are really found.

use std::path::Path;

use super::{Cnf, Lit};
use crate::base::diagnostic::{Code, Diagnostic, Place, Result, counted};
use crate::base::source::lines;

/// Ten times the largest formulas that exact compilers are run on.
const MAX_VARIABLES: usize = 5_000_000;

/// Comments, weight lines and anything after `%` are skipped, and a clause may span lines.
pub fn parse_dimacs(path: &Path, text: &str, warnings: &mut Vec<Diagnostic>) -> Result<Cnf> {
    let error = |line: usize, message: String| {
        Diagnostic::error(Code::Data, Place::in_file(path, line + 1, 1), format!("`{}`: {message}", path.display()))
    };
    let all_lines = lines(text).map(str::trim).enumerate().take_while(|(_, line)| !line.starts_with('%'));
    let mut lines = all_lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['c', 'C', 'w']));

    let (header_line, header) = lines.next().unwrap_or_default();
    let fields: Vec<_> = header.split_whitespace().collect();
    let sizes = match fields[..] {
        ["p" | "P", "cnf" | "CNF", variables, clauses, ..] => {
            variables.parse::<usize>().ok().zip(clauses.parse::<usize>().ok())
        }
        _ => None,
    };
    let (variables, declared) =
        sizes.ok_or_else(|| error(header_line, "expected the header `p cnf VARIABLES CLAUSES`".to_owned()))?;
    if variables > MAX_VARIABLES {
        let message = format!("the header declares {variables} variables, and the limit is {MAX_VARIABLES}");
        return Err(Diagnostic { code: Code::Limit, ..error(header_line, message) }.into());
    }

    let mut cnf = Cnf::new(variables);
    let mut clause = Vec::new();
    let mut found = 0;
    let mut last_line = header_line;
    for (line, text) in lines {
        last_line = line;
        for field in text.split_ascii_whitespace().take_while(|&field| field != "c") {
            match field.parse::<i64>() {
                Ok(0) => {
                    cnf.add(clause.drain(..));
                    found += 1;
                }
                Ok(number) if number.unsigned_abs() <= variables as u64 => clause.push(Lit::from_dimacs(number as i32)),
                Ok(number) => {
                    let message = format!(
                        "variable {} is beyond the {variables} that the header declares",
                        number.unsigned_abs()
                    );
                    return Err(error(line, message)
                        .help("the count depends on the number of variables, so correct the header")
                        .into());
                }
                Err(_) => {
                    return Err(error(
                        line,
                        format!("expected a literal, found `{}`", &field[..field.floor_char_boundary(40)]),
                    )
                    .into());
                }
            }
        }
    }
    if !clause.is_empty() {
        return Err(
            error(last_line, "the last clause does not end with 0; the file may have been cut off".to_owned()).into()
        );
    }
    if found != declared {
        let message = format!("`{}` declares {}, but holds {found}", path.display(), counted(declared, "clause"));
        warnings.push(
            Diagnostic::warning(Code::Data, Place::in_file(path, header_line + 1, 1), message)
                .help("every clause that it holds is used"),
        );
    }
    Ok(cnf)
}
