//! The likeliest factors on row work, task overhead, warm-up and transfers, given what each stage showed.
//!
//! In logs, a stage's time misses the model's by its share of row work times (the job's factor plus its own), plus its
//! other three shares times theirs, plus noise. All are normal, and the job's four share the machine's
//! speed, so a Kalman update for each figure gives the job's factors. A stage's own factor then takes as much of what
//! is left as its row work can explain: one too small to tell stays at the job's.

use crate::data::ratio;
use crate::model::{Multipliers, SqlFitConstants};

/// The logs of the factors on row work, overhead, warm-up and transfers.
type Factors = [f64; 4];

/// No factor moves further than this log in one round, as the responses hold only nearby; nor passes the second.
const LARGEST_STEP: f64 = 2.5;
const LARGEST_LOG: f64 = 9.0;
/// The degrees of freedom of the Student's t by which a figure far from the rest loses weight.
const FREEDOM: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Figure {
    /// The log of the recorded figure over the simulated one.
    pub miss: f64,
    /// How the log of the simulated one follows each of the [`Factors`].
    pub response: Factors,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StageFigures {
    /// The time of all its tasks.
    pub sum: Figure,
    /// How much slower its first tasks are than the rest, which tells cold code from the others.
    pub first_round: Option<Figure>,
    /// On its row work, at present.
    pub factor: f64,
    /// The time for which it holds a slot.
    pub slot_s: f64,
    pub opaque: bool,
}

pub(super) struct Estimate {
    pub job: Multipliers,
    pub stage_factors: Vec<f64>,
}

/// A figure as a linear function of the job's factors.
#[derive(Clone, Copy)]
struct Reading {
    value: f64,
    response: Factors,
    /// Of the value, through the stage's own factor and through noise.
    own_variance: f64,
    noise_variance: f64,
}

pub(super) fn likeliest(
    stages: &[StageFigures],
    now: Multipliers,
    spread: &SqlFitConstants,
) -> Estimate {
    let reading = |stage: &StageFigures, figure: Figure, noise_sigma: f64| {
        let own_sigma = if stage.opaque {
            spread.opaque_stage_sigma
        } else {
            spread.stage_sigma
        };
        Reading {
            value: figure.miss
                + dot(
                    figure.response,
                    [stage.factor, now.overhead, now.warmup, now.transfer].map(f64::ln),
                ),
            response: figure.response,
            own_variance: (figure.response[0] * own_sigma).powi(2),
            noise_variance: noise_sigma.powi(2) + (spread.pause_s / stage.slot_s).powi(2),
        }
    };
    let sum = |stage: &StageFigures| {
        reading(
            stage,
            stage.sum,
            spread
                .sum_sigma
                .hypot(spread.fixed_cost_sigma * (stage.sum.response[1] + stage.sum.response[2])),
        )
    };
    let sums: Vec<Reading> = stages.iter().map(sum).collect();
    let first_rounds = stages
        .iter()
        .filter_map(|stage| Some(reading(stage, stage.first_round?, spread.first_round_sigma)));
    let readings: Vec<Reading> = sums.iter().copied().chain(first_rounds).collect();
    let job = update(&readings, spread, Some(update(&readings, spread, None)));

    let towards = |from: f64, log: f64| {
        log.clamp(from.ln() - LARGEST_STEP, from.ln() + LARGEST_STEP)
            .clamp(-LARGEST_LOG, LARGEST_LOG)
            .exp()
    };
    let stage_factor = |(stage, sum): (&StageFigures, &Reading)| {
        let explained = (sum.value - dot(sum.response, job)) * sum.own_variance
            / (sum.own_variance + sum.noise_variance);
        towards(stage.factor, job[0] + ratio(explained, sum.response[0]))
    };
    Estimate {
        job: Multipliers {
            time: towards(now.time, job[0]),
            overhead: towards(now.overhead, job[1]),
            warmup: towards(now.warmup, job[2]),
            transfer: towards(now.transfer, job[3]),
            ..now
        },
        stage_factors: stages.iter().zip(&sums).map(stage_factor).collect(),
    }
}

/// The mean of the job's factors after all readings. Those far from a `first` estimate count for less.
fn update(readings: &[Reading], spread: &SqlFitConstants, first: Option<Factors>) -> Factors {
    let apart = [
        spread.time_sigma,
        spread.overhead_sigma,
        spread.warmup_sigma,
        spread.transfer_sigma,
    ];
    let mut covariance = [0, 1, 2, 3].map(|row| {
        [0, 1, 2, 3].map(|column| {
            spread.machine_sigma.powi(2) + f64::from(row == column) * apart[row].powi(2)
        })
    });
    let mut mean = [0.0; 4];
    for reading in readings {
        let variance = reading.own_variance + reading.noise_variance;
        let outlying = first.map_or(1.0, |first| {
            (FREEDOM + (reading.value - dot(reading.response, first)).powi(2) / variance)
                / (FREEDOM + 1.0)
        });
        let along = covariance.map(|row| dot(row, reading.response));
        let total = dot(along, reading.response) + variance * outlying;
        let surprise = reading.value - dot(reading.response, mean);
        for row in 0..mean.len() {
            mean[row] += along[row] * surprise / total;
            covariance[row] = [0, 1, 2, 3]
                .map(|column| covariance[row][column] - along[row] * along[column] / total);
        }
    }
    mean
}

fn dot(one: Factors, other: Factors) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Model;

    /// A stage with these shares of its time, in a job whose true factors are `truth`.
    fn stage(response: Factors, truth: Factors, slot_s: f64) -> StageFigures {
        let sum = Figure {
            miss: dot(response, truth.map(f64::ln)),
            response,
        };
        StageFigures {
            sum,
            first_round: None,
            factor: 1.0,
            slot_s,
            opaque: false,
        }
    }

    fn estimate(stages: &[StageFigures]) -> Estimate {
        likeliest(
            stages,
            Multipliers::default(),
            &Model::builtin().constants.sql_fit,
        )
    }

    #[test]
    fn slow_empty_tasks_are_put_down_to_overhead_and_not_to_rows() {
        let truth = [1.0, 2.0, 1.0, 1.0];
        let found = estimate(&[
            stage([0.95, 0.0, 0.05, 0.0], truth, 60.0),
            stage([0.05, 0.9, 0.05, 0.0], truth, 60.0),
        ]);
        assert!(
            (found.job.overhead / 2.0 - 1.0).abs() < 0.1,
            "{:?}",
            found.job
        );
        assert!((found.stage_factors[0] - 1.0).abs() < 0.05);
    }

    #[test]
    fn a_stage_too_small_to_tell_takes_the_factor_of_the_job() {
        let found = estimate(&[
            stage([1.0, 0.0, 0.0, 0.0], [1.5, 1.0, 1.0, 1.0], 600.0),
            stage([0.5, 0.25, 0.25, 0.0], [9.0, 1.0, 1.0, 1.0], 0.02),
        ]);
        assert!((found.stage_factors[0] / 1.5 - 1.0).abs() < 0.02);
        assert!((found.stage_factors[1] / found.job.time - 1.0).abs() < 0.05);
    }
}
