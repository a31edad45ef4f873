//! All that a sweep reports about one point.

use super::{Point, SingleNodePoint};
use crate::predict::{Range, Volumes};
use crate::study::{Error, Evaluation, Outcome, single_node_ranking, worst_risk};

#[derive(Clone, Debug)]
pub struct Row {
    pub point: Point,
    /// Why it fails, is at risk or is invalid. Empty when it succeeds.
    pub reason: String,
    /// `None` for an invalid point.
    pub figures: Option<Figures>,
}

/// As in [`crate::predict::Prediction`], with ranges as their medians.
#[derive(Clone, Debug)]
pub struct Figures {
    pub job_s: f64,
    pub expected_cost_usd: f64,
    pub failure_chance: f64,
    pub tasks: u64,
    pub exchanges: u32,
    pub volumes: Volumes,
    pub skew_ratio: f64,
    pub core_use: f64,
    pub nodes: u32,
    pub executors: u32,
    /// The machine of [`Point::single_node`].
    pub single_node_machine: Option<String>,
}

impl Row {
    pub(super) fn new(index: usize, result: &Result<Evaluation, Error>) -> Self {
        match result {
            Ok(evaluation) => Self::predicted(index, evaluation),
            Err(error) => Self {
                point: Point {
                    index,
                    outcome: None,
                    runtime_s: Range::default(),
                    cost_usd: Range::default(),
                    single_node: None,
                },
                reason: error.summary(),
                figures: None,
            },
        }
    }

    fn predicted(
        index: usize,
        Evaluation {
            scenario,
            prediction,
        }: &Evaluation,
    ) -> Self {
        let ranking = single_node_ranking(prediction);
        let single_node = ranking.first().filter(|best| best.failure.is_none());
        let trouble = prediction.failure.as_ref().or(worst_risk(prediction));
        Self {
            point: Point {
                index,
                outcome: Some(Outcome::of(prediction)),
                runtime_s: prediction.runtime_s,
                cost_usd: prediction.cost_usd,
                single_node: single_node.map(|best| SingleNodePoint {
                    engine: best.engine,
                    runtime_s: best.runtime_s,
                    cost_usd: best.cost_usd,
                }),
            },
            reason: trouble.map(|it| it.message.clone()).unwrap_or_default(),
            figures: Some(Figures {
                job_s: prediction.job_s.p50,
                expected_cost_usd: prediction.expected_cost_usd,
                failure_chance: prediction.failure_chance,
                tasks: prediction.tasks,
                exchanges: prediction.exchanges,
                volumes: prediction.volumes,
                skew_ratio: prediction.skew_ratio,
                core_use: prediction.core_use,
                nodes: scenario.cluster.stated_nodes(),
                executors: scenario.cluster.executors,
                single_node_machine: single_node.map(|best| best.machine.clone()),
            }),
        }
    }
}
