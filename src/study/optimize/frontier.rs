//! The choices that nothing else beats on both time and cost, from the cheapest to the fastest.

use rayon::prelude::*;

use super::Plan;
use super::choice::{Choice, Partitions};
use super::explorer::Explorer;
use super::goal::{Figures, Goal};
use crate::model::advice::Rules;
use crate::study::search::Depth;

/// A few well-spaced choices, fastest first, each of which has had every trial. `best` is among them unless it is unsafe or beaten.
pub fn choices(explorer: &Explorer, goal: Goal, best: Choice) -> Vec<Choice> {
    let rules = explorer.space.rules;
    widen(explorer, best);
    let rows = if explorer.can_afford(rules.effort.most_verified) {
        rules.optimize.frontier_rows
    } else {
        rules.optimize.large_job_frontier_rows
    };
    let mut shown = spaced(
        worthwhile(unbeaten(explorer.trials.tried()), rules),
        rows - 1,
    );
    shown.push(best);
    let verify = |choice| Some((choice, explorer.trials.figures(Depth::Full, choice)?));
    let verified: Vec<_> = shown
        .into_par_iter()
        .map(|choice| explorer.settled(goal, choice))
        .filter_map(verify)
        .collect();
    unbeaten(verified).into_iter().map(|it| it.0).collect()
}

/// Of two neighbours, leaves out the one that is next to no faster, or next to no cheaper. `best` always stays.
pub fn distinct(mut rows: Vec<Plan>, best: &Plan, rules: &Rules) -> Vec<Plan> {
    let most = 1.0 + rules.optimize.least_gain;
    rows.dedup_by(|slower, faster| {
        let is_as_fast = slower.figures().runtime_s <= faster.figures().runtime_s * most;
        let is_as_cheap = faster.figures().cost_usd <= slower.figures().cost_usd * most;
        if is_as_fast && faster.set != best.set {
            std::mem::swap(slower, faster);
            return true;
        }
        is_as_cheap && slower.set != best.set
    });
    rows
}

/// The search has only looked near the goal. This tries the best machine, the cheapest and the fastest at all sizes.
fn widen(explorer: &Explorer, best: Choice) {
    let (space, rules) = (explorer.space, explorer.space.rules);
    let spot_percent = space.spot_percents[space.spot_percents.len() - 1];
    let mut lines = vec![best];
    if explorer.can_afford(rules.effort.most_verified) {
        for goal in [Goal::CHEAPEST, Goal::FASTEST] {
            lines.extend(
                explorer
                    .promising(goal, |probe| Choice {
                        spot_percent,
                        ..probe
                    })
                    .into_iter()
                    .take(rules.optimize.frontier_machines),
            );
        }
        let growing = space
            .partitions
            .iter()
            .filter(|it| matches!(it, Partitions::PerCore(_)))
            .take(1);
        lines.extend(
            growing
                .flat_map(|&partitions| {
                    lines.iter().map(move |&line| Choice { partitions, ..line })
                })
                .collect::<Vec<_>>(),
        );
    }
    lines.into_par_iter().for_each(|line| {
        let mut fastest_s = f64::INFINITY;
        let counts = ladder(space.most_workers(line.host)).filter(|&workers| {
            workers >= line.workers.div_ceil(rules.optimize.frontier_shrink) || workers == 1
        });
        for workers in counts {
            let Some(figures) = explorer
                .trials
                .figures(Depth::Quick, Choice { workers, ..line })
                .filter(|it| it.is_safe())
            else {
                continue;
            };
            if figures.runtime_s > fastest_s * (1.0 - rules.optimize.frontier_step) {
                return;
            }
            fastest_s = figures.runtime_s;
        }
    });
}

/// 1, 2, 3, 5, 8, 12 and so on, and `most`.
fn ladder(most: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(1u32), move |&count| {
        (count < most).then(|| (count + count.div_ceil(2)).min(most))
    })
}

/// Fastest first.
fn unbeaten(mut tried: Vec<(Choice, Figures)>) -> Vec<(Choice, Figures)> {
    tried.sort_by(|one, other| {
        one.1
            .runtime_s
            .total_cmp(&other.1.runtime_s)
            .then(one.1.cost_usd.total_cmp(&other.1.cost_usd))
    });
    let mut least_usd = f64::INFINITY;
    tried.retain(|(_, figures)| {
        let is_cheaper = figures.is_safe() && figures.cost_usd < least_usd;
        if is_cheaper {
            least_usd = figures.cost_usd;
        }
        is_cheaper
    });
    tried
}

/// Less the two ends where much of one buys next to nothing of the other.
fn worthwhile(mut unbeaten: Vec<(Choice, Figures)>, rules: &Rules) -> Vec<(Choice, Figures)> {
    let (near, fast) = (
        1.0 + rules.optimize.frontier_step,
        1.0 + rules.optimize.frontier_fast_end,
    );
    if let (Some(&(_, fastest)), Some(&(_, cheapest))) = (unbeaten.first(), unbeaten.last()) {
        let first = unbeaten
            .iter()
            .rposition(|it| it.1.runtime_s <= fastest.runtime_s * fast)
            .unwrap_or(0);
        let last = unbeaten
            .iter()
            .position(|it| it.1.cost_usd <= cheapest.cost_usd * near)
            .unwrap_or(first);
        unbeaten.truncate(last.max(first) + 1);
        unbeaten.drain(..first);
    }
    unbeaten
}

/// At most `rows`, with both ends, about evenly along the curve.
fn spaced(curve: Vec<(Choice, Figures)>, rows: usize) -> Vec<Choice> {
    if curve.len() <= rows {
        return curve.into_iter().map(|it| it.0).collect();
    }
    let place =
        |it: &(Choice, Figures)| (it.1.runtime_s / it.1.cost_usd.max(f64::MIN_POSITIVE)).ln();
    let (from, to) = (place(&curve[0]), place(&curve[curve.len() - 1]));
    let nearest = |row: usize| {
        let wanted = from + (to - from) * row as f64 / (rows - 1) as f64;
        curve
            .iter()
            .min_by(|one, other| {
                (place(one) - wanted)
                    .abs()
                    .total_cmp(&(place(other) - wanted).abs())
            })
            .map(|it| it.0)
    };
    let mut choices: Vec<_> = (0..rows).filter_map(nearest).collect();
    choices.dedup();
    choices
}
