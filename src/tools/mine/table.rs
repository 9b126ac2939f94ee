//! Labels, flags and categories that imply or exclude a label.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Candidate, MineOptions, Record, Spelling};
use crate::base::diagnostic::Result;
use crate::base::values::ValueSet;
use crate::data::table::Row;
use crate::data::{ColumnId, ColumnKind, Example, Naming};
use crate::dataset::row_labels;
use crate::ground::{Layout, WorldVar};
use crate::lang::program::Program;
use crate::lang::syntax::spell_label;

/// Something that a rule can say of a row.
struct Atom {
    source: String,
    /// `None` for evidence, which can only be a condition.
    variable: Option<WorldVar>,
    /// The rows in which its truth is known, and those in which it holds.
    known: ValueSet,
    holds: ValueSet,
}

pub fn mine(program: &Program, rows: &[&Row], options: MineOptions, spelling: &mut Spelling) -> Result<Vec<Candidate>> {
    let mut atoms = labels(program, rows, spelling)?;
    atoms.extend(evidence(program, rows, options, spelling));
    let conclusions = |condition: usize| {
        let atoms = &atoms;
        let others = (0..atoms.len())
            .filter(move |&other| atoms[other].variable.is_some_and(|it| Some(it) != atoms[condition].variable));
        others.flat_map(move |other| {
            let given = &atoms[condition].holds;
            let then = &atoms[other];
            let support = given.common(&then.known);
            let both = given.common(&then.holds);
            let chance = then.holds.len() as f64 / then.known.len().max(1) as f64;
            let records = [
                (true, Record::new(support, both, chance)),
                (false, Record::new(support, support - both, 1.0 - chance)),
            ];
            records
                .into_iter()
                .filter_map(move |(sign, record)| Some(((condition, other, sign), record, record.weight(options, 0)?)))
        })
    };
    let conditions = (0..atoms.len()).into_par_iter().filter(|&atom| atoms[atom].holds.len() >= options.least_support);
    let mut found: Vec<_> = conditions.flat_map_iter(conclusions).collect();

    // A rule is dropped only while others that remain imply it, the least confident first.
    found.sort_by(|left, right| left.1.confidence.total_cmp(&right.1.confidence));
    let mut kept: FxHashSet<_> = found.iter().map(|(rule, ..)| *rule).collect();
    let mut implied = vec![Vec::new(); atoms.len()];
    kept.iter().filter(|rule| rule.2).for_each(|&(condition, other, _)| implied[condition].push(other));
    for &(rule @ (condition, other, sign), ..) in &found {
        let has = |from, to, sign| kept.contains(&(from, to, sign)) || !sign && kept.contains(&(to, from, false));
        let through =
            |from: usize, to: usize| implied[from].iter().any(|&step| has(from, step, true) && has(step, to, sign));
        if through(condition, other)
            || !sign && (through(other, condition) || kept.contains(&(other, condition, false)))
        {
            kept.remove(&rule);
        }
    }
    found.retain(|(rule, ..)| kept.contains(rule));
    found.sort_by_key(|(rule, ..)| *rule);
    let candidate = |((condition, other, sign), record, weight): ((usize, usize, bool), _, _)| {
        let given = &atoms[condition].source;
        let then = &atoms[other].source;
        let short = |source: &'_ str| source.rsplit(" is ").next().unwrap_or_default().to_owned();
        Candidate {
            name: spelling.rule_name(&[&short(given), if sign { "implies" } else { "excludes" }, &short(then)]),
            formula: format!("{given} -> {}{then}", if sign { "" } else { "not " }),
            weight: Some(weight),
            record,
        }
    };
    Ok(found.into_iter().map(candidate).collect())
}

fn labels(program: &Program, rows: &[&Row], spelling: &Spelling) -> Result<Vec<Atom>> {
    let Some(&first) = rows.first() else { return Ok(Vec::new()) };
    let layout = Layout::new(program, first)?;
    let none = ValueSet::of(rows.len(), []);
    let (mut known, mut holds) = (vec![none.clone(); layout.variable_count()], vec![none; layout.value_count()]);
    for (number, row) in rows.iter().enumerate() {
        for (variable, value) in row_labels::labels(program, row, &layout)? {
            known[variable.index()].insert(number);
            holds[layout.values(variable).start + value as usize].insert(number);
        }
    }
    let mut atoms = Vec::new();
    for (id, predict) in program.predict_ids().zip(&program.predicts) {
        let block = layout.block(id);
        for (term, value) in (0..block.rows).flat_map(|term| (0..block.width).map(move |value| (term, value))) {
            let spell = |sort, value| spelling.value(&program.sorts[sort], value);
            let arguments = predict.arguments.iter().zip(layout.arguments(id, term));
            let arguments: Option<Vec<_>> = arguments.map(|(&sort, value)| spell(sort, value as usize)).collect();
            let test = predict.sort().map_or(Some(String::new()), |sort| Some(format!(" is {}", spell(sort, value)?)));
            let (Some(arguments), Some(test), variable) = (arguments, test, block.variable(term, value)) else {
                continue;
            };
            let arguments = if arguments.is_empty() { String::new() } else { format!("({})", arguments.join(", ")) };
            atoms.push(Atom {
                source: format!("{}{arguments}{test}", spell_label(&predict.name)),
                variable: Some(variable),
                known: known[variable.index()].clone(),
                holds: holds[block.position(term, value)].clone(),
            });
        }
    }
    Ok(atoms)
}

fn evidence(program: &Program, rows: &[&Row], options: MineOptions, spelling: &Spelling) -> Vec<Atom> {
    let mut atoms = Vec::new();
    for (index, column) in program.columns.iter().enumerate() {
        let is_cell = column.arguments.is_empty() && column.naming != Naming::Hidden;
        let (Some(name), ColumnKind::Truth | ColumnKind::Value(_), true) =
            (spelling.column(&column.name), column.kind, is_cell)
        else {
            continue;
        };
        let cells =
            rows.iter().map(|row| row.fact(ColumnId::new(index), &[])).enumerate().filter(|(_, cell)| !cell.is_nan());
        let mut cells: Vec<_> = cells.map(|(number, cell)| (cell as usize, number)).collect();
        cells.sort_unstable();
        for same in cells.chunk_by(|left, right| left.0 == right.0).filter(|same| same.len() >= options.least_support) {
            let source = match (column.kind, same[0].0) {
                (ColumnKind::Value(sort), value) => {
                    spelling.value(&program.sorts[sort], value).map(|value| format!("{name} is {value}"))
                }
                (_, 0) => Some(format!("not {name}")),
                _ => Some(name.clone()),
            };
            let holds = ValueSet::of(rows.len(), same.iter().map(|&(_, number)| number));
            atoms.extend(source.map(|source| Atom { source, variable: None, known: holds.clone(), holds }));
        }
    }
    atoms
}
