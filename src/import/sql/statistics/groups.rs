//! The values of a grouping's keys.
//!
//! The groups say how many values there are. The rows that the partial aggregates put out say how uneven they are:
//! the more a few keys dominate, the more each task combines.

use crate::data::Distribution;
use crate::import::sql::catalog::{Catalog, Column};
use crate::import::sql::translate::Grouping;
use crate::model::Constants;

const BISECTIONS: u32 = 16;

pub(super) fn key_values(grouping: &Grouping, constants: &Constants, catalog: &mut Catalog) {
    let (guess, limits) = (&constants.guess, &constants.evidence);
    let &Grouping {
        ref keys,
        rows,
        groups,
        partial,
    } = grouping;
    let is_known = |column: &Column| column.distinct.is_some() || column.unique;
    let (known, open): (Vec<usize>, Vec<usize>) = keys
        .iter()
        .partition(|&&key| is_known(&catalog.columns[key]));
    // Nothing says how the groups divide among several unknown keys, so the step states them.
    let ([key], true) = (
        &open[..],
        groups >= 1.0 && known.iter().all(|&key| !catalog.columns[key].unique),
    ) else {
        return;
    };
    let values_of = |column: &Column, values: f64, zipf: Option<f64>| {
        let hot: Vec<_> = column.hot.iter().map(|key| (None, key.1)).collect();
        let tail = (values - hot.len() as f64).max(1.0);
        zipf.map_or(Distribution::uniform(tail), |zipf| {
            Distribution::zipf(tail, zipf, guess.hot_share)
        })
        .with_head(0.0, &hot)
    };
    let others = known
        .iter()
        .map(|&key| &catalog.columns[key])
        .map(|column| values_of(column, column.distinct.unwrap_or(1.0), column.zipf));
    let others = others.reduce(|all, next| all.product(&next));
    let together = |values: f64, zipf: Option<f64>| {
        let own = values_of(&catalog.columns[*key], values, zipf);
        others
            .as_ref()
            .map_or_else(|| own.clone(), |others| others.product(&own))
    };
    let values_at = |zipf| {
        bisect(0.0, (rows * limits.most_values_a_row).ln(), |log| {
            together(log.exp(), zipf).distinct(rows) > groups
        })
        .exp()
    };
    let zipf = partial.and_then(|(tasks, partial_rows)| {
        let combined = |zipf| tasks * together(values_at(zipf), zipf).distinct(rows / tasks);
        let is_skewed = partial_rows > limits.least_partial_rows
            && partial_rows < (1.0 - limits.clear_shortfall) * combined(None);
        let zipf = is_skewed.then(|| {
            bisect(0.0, limits.steepest_zipf, |zipf| {
                combined(Some(zipf)) < partial_rows
            })
        })?;
        // Keys that lie together in the files also combine well, and no exponent gives that.
        let is_met = |simulated: f64, recorded: f64| {
            (simulated / recorded - 1.0).abs() < limits.clear_shortfall
        };
        (is_met(combined(Some(zipf)), partial_rows)
            && is_met(
                together(values_at(Some(zipf)), Some(zipf)).distinct(rows),
                groups,
            ))
        .then_some(zipf)
    });
    let values = values_at(zipf).round();
    (catalog.columns[*key].distinct, catalog.columns[*key].zipf) = (Some(values), zipf);
}

/// Where between `low` and `high` a rising test turns true.
fn bisect(mut low: f64, mut high: f64, is_past: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        *(if is_past(middle) { &mut high } else { &mut low }) = middle;
    }
    low.midpoint(high)
}
