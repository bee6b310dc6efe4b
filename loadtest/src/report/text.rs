//! The summary for a terminal.

use std::fmt::{self, Display, Formatter};

use super::{
    Report,
    tables::{Column, Table},
};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} against {}", self.scenario, self.urls.join(", "))?;
        writeln!(f, "{}\n", self.setting())?;
        for table in self.tables() {
            writeln!(f, "{table}")?;
        }
        writeln!(f, "{}", self.checked())?;
        for note in &self.notes {
            writeln!(f, "Note: {note}")?;
        }
        for problem in &self.problems {
            writeln!(f, "FAILED: {problem}")?;
        }
        if self.passed {
            writeln!(f, "PASSED")?;
        }
        Ok(())
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let titles: Vec<String> = self.columns.iter().map(|column| column.title().into()).collect();
        let rows = || std::iter::once(&titles).chain(&self.rows);
        for row in rows() {
            let cells = self.columns.iter().zip(row).enumerate().map(|(index, (column, cell))| {
                let width = rows().map(|row| row[index].chars().count()).max().unwrap_or(0);
                match column {
                    Column::Text(_) => format!("{cell:<width$}"),
                    Column::Number(_) => format!("{cell:>width$}"),
                }
            });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
