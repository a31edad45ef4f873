//! Several distinct counts take one copy of each row apiece, and the plain functions one more. A copy holds its
//! number, and nulls in the columns of the others. Mirrors `RewriteDistinctAggregates`.

use std::rc::Rc;

use super::tag_field;
use crate::data::{Distribution, Field, Flow, Knowledge, ratio};
use crate::scenario::ColumnId;

pub(super) struct Expansion {
    pub flow: Flow,
    /// Of the first grouping: by the keys, all counted columns and the copy's number.
    pub key: Rc<Distribution>,
    pub groups: f64,
}

impl Expansion {
    /// `counted` has the columns of each count beyond `by`. `state` is that of the plain functions.
    pub fn of(
        step: usize,
        source: &Flow,
        by: &[ColumnId],
        counted: &[Vec<ColumnId>],
        state: &mut [Field],
    ) -> Self {
        let plain = (!state.is_empty()).then_some(&[][..]);
        let copies: Vec<&[ColumnId]> = counted.iter().map(Vec::as_slice).chain(plain).collect();
        let keys = copies.iter().map(|own| source.key(&[by, own].concat()));
        let keys: Vec<Rc<Distribution>> = keys.collect();
        let groups: Vec<f64> = keys.iter().map(|key| key.distinct(source.rows)).collect();
        let all_groups = groups.iter().sum();

        // Only groups are shuffled, so a column is as often null as its copies' groups are few.
        let mut flow = source.clone().repeated(copies.len() as f64);
        for field in &mut flow.fields {
            let holders = copies.iter().zip(&groups);
            let holders = holders.filter(|(own, _)| own.contains(&field.id));
            if let Some(held) = holders.map(|it| *it.1).reduce(|sum, next| sum + next) {
                thin(field, ratio(held, all_groups));
            }
        }
        let number = Distribution::uniform(copies.len() as f64);
        flow.fields.push(tag_field(step, number, flow.rows));
        let plain_share = ratio(groups[groups.len() - 1], all_groups);
        state.iter_mut().for_each(|field| thin(field, plain_share));
        Self {
            flow,
            key: Rc::new(Distribution::side_by_side(keys.iter().map(Rc::as_ref))),
            groups: all_groups,
        }
    }
}

/// Leaves a value in only this share of the rows.
fn thin(field: &mut Field, share: f64) {
    field.values = Rc::new(field.values.with_head(1.0 - share, &[]));
    // What such a column costs is known only from its bytes.
    if field.knowledge == Knowledge::Guessed {
        field.shape.disk_bytes *= share;
    }
}
