//! Aligned columns.

/// The first column is aligned left and the others right. The first row is the heading.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        let cells = cells.map(
            |(column, (cell, &width))| if column == 0 { format!("{cell:width$}") } else { format!("  {cell:>width$}") },
        );
        cells.collect::<String>() + "\n"
    };
    rows.iter().map(line).collect()
}
