//! Adds an exchange or a sort where an operator's input lacks what it needs. Mirrors `EnsureRequirements`.

use std::rc::Rc;

use super::{Exchange, Operator, Origin, Partitioning, Physical, Planner, Scheme};
use crate::data::Distribution;
use crate::scenario::ColumnId;

impl Planner<'_> {
    /// The width of an exchange that the planner makes.
    pub(super) fn width(&self) -> u32 {
        let conf = &self.scenario.conf;
        let initial = conf
            .coalescing()
            .and_then(|adaptive| adaptive.initial_partitions);
        initial.unwrap_or(conf.shuffle_partitions)
    }

    /// Rows that agree on `by` in one task. Any existing partitioning on some of those keys will do.
    pub(super) fn clustered(
        &mut self,
        step: usize,
        input: Physical,
        by: &[ColumnId],
        key: Option<Rc<Distribution>>,
    ) -> Physical {
        if input.partitioning.clusters(by) {
            return input;
        }
        if by.is_empty() {
            return self.gathered(step, input, Origin::Planner);
        }
        let distribution = key.unwrap_or_else(|| input.flow.key(by));
        self.hashed(step, input, by, distribution, self.width())
    }

    pub(super) fn hashed(
        &mut self,
        step: usize,
        input: Physical,
        keys: &[ColumnId],
        distribution: Rc<Distribution>,
        partitions: u32,
    ) -> Physical {
        let exchange = Exchange {
            scheme: Scheme::Hash,
            keys: keys.to_vec(),
            distribution,
            partitions,
            origin: Origin::Planner,
        };
        self.over(Operator::Exchange(exchange), step, input)
    }

    /// All rows in one task.
    pub(super) fn gathered(&mut self, step: usize, input: Physical, origin: Origin) -> Physical {
        if input.partitioning == Partitioning::Single {
            return input;
        }
        let exchange = Exchange {
            scheme: Scheme::Single,
            keys: Vec::new(),
            distribution: input.flow.key(&[]),
            partitions: 1,
            origin,
        };
        self.over(Operator::Exchange(exchange), step, input)
    }

    pub(super) fn ranged(&mut self, step: usize, input: Physical, by: &[ColumnId]) -> Physical {
        if matches!(&input.partitioning, Partitioning::Range { keys } if keys == by)
            || input.partitioning == Partitioning::Single
        {
            return input;
        }
        // A sort key that nobody described is taken to spread evenly.
        let known = !by.is_empty()
            && input.flow.fields_of(by).all(|field| {
                field.knowledge != crate::data::Knowledge::Guessed || field.values.hot_share() > 0.0
            });
        let distribution = if known {
            input.flow.key(by)
        } else {
            Rc::new(Distribution::unique(
                input.flow.rows.max(f64::from(self.width())),
            ))
        };
        let exchange = Exchange {
            scheme: Scheme::Range,
            keys: by.to_vec(),
            distribution,
            partitions: self.width(),
            origin: Origin::Planner,
        };
        self.over(Operator::Exchange(exchange), step, input)
    }

    pub(super) fn sorted(&mut self, step: usize, input: Physical, by: &[ColumnId]) -> Physical {
        if input.order.starts_with(by) {
            input
        } else {
            self.over(Operator::Sort { by: by.to_vec() }, step, input)
        }
    }

    pub(super) fn repartition(
        &mut self,
        step: usize,
        input: Physical,
        partitions: Option<u32>,
        by: &[ColumnId],
        rebalance: bool,
    ) -> Physical {
        let origin = match partitions {
            _ if rebalance => Origin::Rebalance,
            Some(_) => Origin::Counted,
            None => Origin::Repartition,
        };
        let partitions = partitions.unwrap_or(self.width());
        // Under AQE a stated count must also hold against merging, which the exchange beneath would allow.
        let may_stay =
            origin == Origin::Repartition || (!rebalance && self.scenario.conf.adaptive.is_none());
        if may_stay && input.partitioning.hashed_on(by) == Some(partitions) {
            return self.over(Operator::Project { values: 0 }, step, input);
        }
        let scheme = match partitions {
            1 => Scheme::Single,
            _ if by.is_empty() => Scheme::RoundRobin,
            _ => Scheme::Hash,
        };
        let exchange = Exchange {
            scheme,
            keys: by.to_vec(),
            distribution: input.flow.key(by),
            partitions,
            origin,
        };
        self.over(Operator::Exchange(exchange), step, input)
    }

    /// Both sides hashed on exactly their join keys, at one width. A side that is so already sets the width if it is
    /// no exchange itself, or is at least as wide as the planner's own.
    pub(super) fn co_partitioned(
        &mut self,
        step: usize,
        sides: [Physical; 2],
        on: &[Vec<ColumnId>; 2],
        keys: &[Rc<Distribution>; 3],
    ) -> [Physical; 2] {
        if sides
            .iter()
            .all(|side| side.partitioning == Partitioning::Single)
        {
            return sides;
        }
        let widths = [0, 1].map(|side| sides[side].partitioning.hashed_on(&on[side]));
        let in_place = [0, 1].map(|side| widths[side].filter(|_| sides[side].exchange().is_none()));
        let exchanges = widths
            .map(|width| width.unwrap_or(self.width()))
            .into_iter();
        let wide_enough = exchanges
            .filter(|&width| width >= self.scenario.conf.shuffle_partitions)
            .max();
        let width = in_place
            .into_iter()
            .flatten()
            .max()
            .or(wide_enough)
            .unwrap_or(self.width());
        let [left, right] = sides;
        [(0, left), (1, right)].map(|(side, mut input)| {
            if widths[side] == Some(width) {
                return input;
            }
            if widths[side].is_some() && input.exchange().is_some() {
                input = input.inputs.remove(0);
            }
            self.hashed(step, input, &on[side], Rc::clone(&keys[side]), width)
        })
    }
}
