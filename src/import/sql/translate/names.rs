//! Ties a plan's attributes to the catalog's columns, and names those as a step must.

use super::Translator;
use crate::import::sql::catalog::{Mention, Relation, Setting, Source};
use crate::import::sql::text::{self, Attribute};

/// Functions that give a number or a truth value whatever they are given.
const GIVE_INT: &str = "length char_length size hash year month day dayofmonth dayofweek hour minute datediff instr \
    locate ascii rank dense_rank row_number ntile isnull isnotnull rlike contains startswith endswith";
const GIVE_TEXT: &str = "concat concat_ws date_format from_unixtime md5 sha1 sha2 hex base64 to_json uuid format_string";

impl Translator<'_> {
    /// The column of an attribute that was met before, or that a list cut short left out.
    fn known(&mut self, input: &Relation, attribute: Attribute) -> Option<usize> {
        let bound = self
            .bound
            .get(&attribute.id)
            .copied()
            .filter(|column| input.columns.contains(column));
        let is_namesake = |column: &usize| {
            !attribute.name.is_empty()
                && self.catalog.columns[*column]
                    .spelling
                    .eq_ignore_ascii_case(attribute.name)
        };
        let column = bound.or_else(|| input.columns.iter().copied().find(is_namesake))?;
        self.bound.insert(attribute.id, column);
        Some(column)
    }

    /// An attribute that nothing printed is an aggregate's: its first result that no other attribute has claimed.
    fn column(&mut self, input: &Relation, attribute: Attribute) -> Option<usize> {
        self.known(input, attribute).or_else(|| {
            let results = || {
                input
                    .results
                    .iter()
                    .copied()
                    .filter(|result| input.columns.contains(result))
            };
            let unclaimed =
                results().find(|result| !self.bound.values().any(|column| column == result));
            let column = unclaimed.or(results().next_back())?;
            self.bound.insert(attribute.id, column);
            Some(column)
        })
    }

    /// The column that a list's item is, if it is no more than a column.
    pub(super) fn plain_column(&mut self, input: &Relation, item: &str) -> Option<usize> {
        let attribute = text::attribute(item).filter(|_| text::alias(item).is_none())?;
        let column = self.column(input, attribute)?;
        let is_only_claim = self
            .bound
            .values()
            .filter(|&&bound| bound == column)
            .count()
            == 1;
        if is_only_claim && input.results.contains(&column) && !attribute.name.is_empty() {
            let others: Vec<usize> = self
                .neighbours(input)
                .into_iter()
                .filter(|&other| other != column)
                .collect();
            self.catalog.columns[column].name =
                self.catalog.free_column_name(attribute.name, &others);
        }
        Some(column)
    }

    /// The columns that an expression reads, each once.
    pub(super) fn columns_in(&mut self, input: &Relation, expression: &str) -> Vec<usize> {
        let mut columns: Vec<usize> = self.plain_column(input, expression).into_iter().collect();
        if columns.is_empty() {
            columns.extend(
                text::attributes(expression).filter_map(|attribute| self.column(input, attribute)),
            );
        }
        each_once(columns)
    }

    /// One column for each key. A key that is computed stands as the first column that it reads.
    pub(super) fn keys(&mut self, input: &Relation, items: &[&str]) -> Vec<Option<usize>> {
        let key = |item: &&str| {
            let (expression, name) = text::alias(item)
                .map_or((*item, None), |(expression, name)| (expression, Some(name)));
            let column = *self.columns_in(input, expression).first()?;
            self.bound.extend(name.map(|name| (name.id, column)));
            Some(column)
        };
        items.iter().map(key).collect()
    }

    pub(super) fn key_columns(&mut self, input: &Relation, items: &[&str]) -> Vec<usize> {
        each_once(self.keys(input, items).into_iter().flatten())
    }

    /// The columns whose names a new column of the next step must not take.
    fn neighbours(&self, input: &Relation) -> Vec<usize> {
        let made = |column: &usize| matches!(self.catalog.columns[*column].owner, Source::Step(_));
        let stored = input
            .tables
            .iter()
            .flat_map(|&table| &self.catalog.tables[table].columns);
        let known = self
            .bound
            .values()
            .chain(&input.columns)
            .chain(&input.results);
        known.copied().filter(made).chain(stored.copied()).collect()
    }

    /// A column that the next step makes.
    pub(super) fn make_column(
        &mut self,
        input: &Relation,
        name: &str,
        kind: Option<String>,
        beside: &[usize],
    ) -> usize {
        let name = if name.starts_with("pythonUDF") {
            "udf_result"
        } else {
            name.trim_start_matches('_')
        };
        let name = match name {
            "" => "computed",
            "groupingexpression" => "group_key",
            name => name,
        };
        let others = [&self.neighbours(input), beside].concat();
        self.catalog
            .add_column(self.next_step(), name, kind, &others)
    }

    /// The column that the next step computes from `expression`, with the likeliest type.
    pub(super) fn compute(&mut self, input: &Relation, expression: &str, name: Attribute) -> usize {
        let read = self.columns_in(input, expression);
        let function = text::function(expression);
        let is_among = |names: &str| names.split_whitespace().any(|name| name == function);
        let cast_to = || {
            expression
                .trim_end_matches(')')
                .rsplit_once(" as ")
                .and_then(|parts| super::schema::type_name(parts.1))
        };
        let stated = match function.as_str() {
            _ if name.is_long => Some("bigint".to_owned()),
            _ if is_among(GIVE_INT) => Some("int".to_owned()),
            _ if is_among(GIVE_TEXT) => Some("string".to_owned()),
            "cast" => cast_to(),
            _ => None,
        };
        // A function takes its subject first, and `CASE` its values last.
        let like = if function.is_empty() {
            read.last()
        } else {
            read.first()
        };
        let like = like.copied().filter(|_| stated.is_none());
        // Spark would have marked a `bigint`.
        let kind = stated.or_else(|| {
            self.catalog.columns[like?]
                .kind
                .clone()
                .filter(|kind| kind != "bigint")
        });
        let column = self.make_column(input, name.name, kind, &[]);
        self.catalog.columns[column].like = like;
        self.bound.insert(name.id, column);
        column
    }

    pub(super) fn mention(&self, input: &Relation, column: usize) -> Mention {
        let name = &self.catalog.columns[column].name;
        let has_namesake = |table: &usize| {
            let mut others = self.catalog.tables[*table]
                .columns
                .iter()
                .filter(|&&other| other != column);
            others.any(|&other| self.catalog.columns[other].name.eq_ignore_ascii_case(name))
        };
        let qualified = match self.catalog.columns[column].owner {
            Source::Table(table) => {
                input.tables.first() != Some(&table) || input.tables.iter().any(has_namesake)
            }
            Source::Step(_) => input.tables.iter().any(has_namesake),
        };
        Mention { column, qualified }
    }

    pub(super) fn listed(&self, input: &Relation, columns: &[usize]) -> Setting {
        let columns = each_once(columns.iter().copied()).into_iter();
        Setting::Columns(columns.map(|column| self.mention(input, column)).collect())
    }
}

pub(super) fn each_once<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
