//! The points of a sweep, written out one by one.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::MOST_JOBS;
use super::settings::LaunchSettings;
use super::values::Param;
use crate::model::error::{BadRequest, bad_request};

/// Parameters whose values go together: the first of each make the first point, and so on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PointTable {
    pub columns: Vec<Param>,
}

/// How a run's random values were drawn, so that more can be.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RandomSearch {
    /// As they are given to `--random`.
    pub ranges: Vec<String>,
    pub seed: u32,
}

impl From<Param> for PointTable {
    fn from(param: Param) -> Self {
        Self { columns: vec![param] }
    }
}

impl PointTable {
    /// A table with these headings, and no rows yet.
    pub fn with_names<T: Into<String>>(names: impl IntoIterator<Item = T>) -> Self {
        let column = |name: T| Param { name: name.into(), values: Vec::new() };
        Self { columns: names.into_iter().map(column).collect() }
    }

    /// Writes out the points of a launch, in the order that numbers them.
    pub fn of(settings: &LaunchSettings) -> Self {
        let mut table = Self::with_names(settings.params.iter().map(|param| &param.name));
        for point in 0..settings.points() as u32 {
            table.push(settings.values_at(point).into_iter().map(|(_, value)| value));
        }
        table
    }

    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub fn row(&self, index: usize) -> Vec<&str> {
        self.columns.iter().map(|column| column.values[index].as_str()).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<&str>> {
        (0..self.row_count()).map(|index| self.row(index))
    }

    pub fn push<T: Into<String>>(&mut self, row: impl IntoIterator<Item = T>) {
        for (column, value) in self.columns.iter_mut().zip(row) {
            column.values.push(value.into());
        }
    }

    /// Joins each row of each table with each of the others'. The first table changes slowest.
    pub fn product(factors: &[Self]) -> Result<Self, BadRequest> {
        let count =
            factors.iter().fold(1_u64, |all, each| all.saturating_mul(each.row_count() as u64));
        if count > MOST_JOBS {
            return Err(bad_request!("the plan has {count} points, and the limit is {MOST_JOBS}"));
        }
        let mut columns = Vec::new();
        let mut stride = count as usize;
        for factor in factors {
            stride /= factor.row_count().max(1);
            for Param { name, values } in &factor.columns {
                let value = |point: usize| values[point / stride % values.len()].clone();
                let values = (0..count as usize).map(value).collect();
                columns.push(Param { name: name.clone(), values });
            }
        }
        Ok(Self { columns })
    }

    /// Adds the points that `given` makes with each combination of the other parameters that this
    /// table has, unless it has them already. Returns how many it had.
    pub fn extend_with(&mut self, given: Self) -> Result<usize, BadRequest> {
        let others = self.columns.iter().filter(|column| !given.has(&column.name));
        let others = Self { columns: others.cloned().collect() }.distinct();
        let mut factors = vec![given];
        if !others.columns.is_empty() {
            factors.push(others);
        }
        let mut wanted = Self::product(&factors)?;
        wanted.columns.sort_by_key(|column| self.names().position(|name| name == column.name));
        let known: HashSet<Vec<&str>> = self.rows().collect();
        let new: Vec<Vec<&str>> = wanted.rows().filter(|row| !known.contains(row)).collect();
        let skipped = wanted.row_count() - new.len();
        for row in new {
            self.push(row);
        }
        Ok(skipped)
    }

    /// Keeps the first of the rows that are alike.
    pub fn distinct(&self) -> Self {
        let mut seen = HashSet::new();
        let mut table = Self::with_names(self.names());
        for row in self.rows() {
            if seen.insert(row.clone()) {
                table.push(row);
            }
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(text: &str) -> PointTable {
        text.parse::<Param>().unwrap().into()
    }

    fn shown(table: &PointTable) -> String {
        table.rows().map(|row| row.concat()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_grid_that_is_written_out_keeps_the_numbers_of_its_points() {
        let params = vec!["a=1,2".parse().unwrap(), "b=x,y,z".parse().unwrap()];
        let table = PointTable::of(&LaunchSettings { params, ..LaunchSettings::default() });
        assert_eq!(shown(&table), "1x 1y 1z 2x 2y 2z");
        assert_eq!(PointTable::product(&[axis("a=1,2"), axis("b=x,y,z")]).unwrap(), table);
    }

    #[test]
    fn new_values_meet_each_combination_of_the_others_and_come_last() {
        let mut table = PointTable::product(&[axis("a=1,2"), axis("b=x,y")]).unwrap();
        assert_eq!(table.extend_with(axis("b=y,z")), Ok(2));
        assert_eq!(shown(&table), "1x 1y 2x 2y 1z 2z");
        let one_point = PointTable::product(&[axis("b=x"), axis("a=3")]).unwrap();
        assert_eq!(table.extend_with(one_point), Ok(0));
        assert_eq!(shown(&table), "1x 1y 2x 2y 1z 2z 3x");
    }
}
