//! One key that makes one task the stage. Its fixes, in order: drop the key, broadcast, let AQE split it, salt it.

use super::cause::{Cause, Fix};
use super::job::{Job, longest, wall_s};
use super::joins;
use crate::data::stands_for_a_partition;
use crate::predict::{JoinFact, ShuffleFact, SkewHandling, StageResult};
use crate::scenario::{Column, ColumnType, FunctionKind, HotKey, Op, Override};
use crate::spark::size_setting;
use crate::study::search::partitions_key;
use crate::units::{MIB, bytes, duration, percent, whole};

pub fn causes(job: Job) -> Vec<Cause> {
    let keyed = job.steps().filter_map(|(step, _)| of_keys(job, step));
    keyed.chain(of_recorded_tasks(job)).collect()
}

fn key_share(shuffle: &ShuffleFact) -> f64 {
    shuffle.hot_share.max(shuffle.null_share)
}

/// Of a step's shuffles in which one key stands out, the one where it has the most rows.
pub fn skewed_shuffle<'a>(job: Job<'a>, step: usize) -> Option<&'a ShuffleFact> {
    let stands_out = |it: &&ShuffleFact| {
        key_share(it) * f64::from(it.partitions) >= job.rules().causes.skewed_from
    };
    let key_rows = |it: &ShuffleFact| it.rows * key_share(it);
    job.shuffles_of(step)
        .filter(stands_out)
        .max_by(|one, other| key_rows(one).total_cmp(&key_rows(other)))
}

fn straggles(job: Job, stage: &StageResult) -> bool {
    let rules = &job.rules().causes;
    stage.max_task_s >= rules.straggler_share * stage.wall_s && stage.data_skew >= rules.skewed_from
}

/// How long the slowest task outlasts what the stage would take were its work even.
fn lone_s(job: Job, stage: &StageResult) -> f64 {
    stage.max_task_s - (stage.task_sum_s / job.slots()).max(stage.median_task_s)
}

fn join_of<'a>(job: Job<'a>, step: usize) -> Option<&'a JoinFact> {
    job.prediction
        .facts
        .joins
        .iter()
        .find(|join| join.step == step)
}

fn of_keys(job: Job, step: usize) -> Option<Cause> {
    let shuffle = skewed_shuffle(job, step)?;
    let stage = job
        .reader_of(shuffle)
        .filter(|stage| straggles(job, stage))?;
    let is_split =
        join_of(job, step).is_some_and(|join| matches!(join.skew, SkewHandling::Split { .. }));
    if is_split && lone_s(job, stage) < job.rules().causes.straggler_share * stage.wall_s {
        return None;
    }
    let (name, columns) = (
        job.step_name(step),
        job.column_names(&shuffle.keys, str::to_owned),
    );
    let key = match shuffle.null_share > shuffle.hot_share {
        true => format!("A null {columns}"),
        false => format!("One value of {columns}"),
    };
    let evidence = format!(
        "{key} has {} of the rows of step {name}, so one task takes {} against a median of {}. {}",
        percent(key_share(shuffle)),
        duration(stage.max_task_s),
        duration(stage.median_task_s),
        why_aqe_does_not_help(job, step),
    );
    let cause = Cause::new(
        "skew",
        format!("the skew in {name}"),
        wall_s(job.stages_of(step)),
        evidence,
    )
    .fixed_by(fixes(job, shuffle));
    // Other tasks may fill most of the wait today, so that no fix gains much, but the key still caps what a larger cluster can do.
    let matters = lone_s(job, stage) > 0.0
        && stage.max_task_s - stage.median_task_s >= job.rules().worth.least_stake * job.job_s();
    Some(match matters {
        true => cause.or_warn("More cores or partitions will not shorten that task: drop those rows first if they are not wanted, or process them apart"),
        false => cause,
    })
}

/// A `measured` step has no keys to change, but its owner should know.
fn of_recorded_tasks(job: Job) -> Option<Cause> {
    let measured = job
        .steps()
        .filter(|(_, step)| matches!(step.op, Op::Measured(_)));
    let stages = measured.flat_map(|(step, _)| job.stages_of(step));
    let stage = longest(stages.filter(|stage| straggles(job, stage)))?;
    let evidence = format!(
        "One task of stage {} takes {} against a median of {}",
        stage.id,
        duration(stage.max_task_s),
        duration(stage.median_task_s),
    );
    // With no key to name, it is worth a warning only where the one task is much of the whole job.
    (lone_s(job, stage) >= job.rules().causes.straggler_share * job.job_s()).then(|| {
        Cause::new("skew", "the skew", stage.wall_s, evidence)
            .or_warn("More cores or partitions will not shorten it: find the key, and drop it or process it apart")
    })
}

fn why_aqe_does_not_help(job: Job, step: usize) -> String {
    let conf = &job.scenario.conf;
    let Some(join) = join_of(job, step) else {
        return "AQE splits only joins".to_owned();
    };
    let reason = match (join.skew, &conf.adaptive) {
        (SkewHandling::Split { .. }, _) => {
            return "AQE splits it, but no finer than one map task's output".to_owned();
        }
        (_, None) => return "AQE is off".to_owned(),
        (SkewHandling::Off, _) => return "AQE's skew join is off".to_owned(),
        (SkewHandling::NoSkew, _) => "by its bytes the partition does not stand out".to_owned(),
        (SkewHandling::BelowThreshold { bytes: size }, Some(adaptive)) => {
            format!(
                "at {} it is under the threshold of {}",
                bytes(size),
                bytes(adaptive.skew_threshold_bytes)
            )
        }
        (SkewHandling::Hidden, _) => {
            format!(
                "above {} partitions it sees only mean sizes",
                whole(conf.highly_compress_partitions.into())
            )
        }
        (SkewHandling::WrongSide, _) => "this kind of join cannot split that side".to_owned(),
        (SkewHandling::NotOverShuffles, _) => {
            "a side of the join is not a plain shuffle".to_owned()
        }
        (SkewHandling::PartitioningNeeded, _) => {
            "a later step relies on the join's partitioning".to_owned()
        }
    };
    format!("AQE leaves it whole: {reason}")
}

pub fn fixes(job: Job, shuffle: &ShuffleFact) -> Vec<Fix> {
    let join = join_of(job, shuffle.step);
    let fixes = [
        drop_key(job, shuffle),
        join.and_then(|join| joins::broadcast(job, join)),
        join.and_then(|join| let_aqe_split(job, join, shuffle)),
        salt(job, shuffle),
    ];
    fixes.into_iter().flatten().collect()
}

/// Only a null, or a key that the scenario names as hot, can be junk: the head of a smooth distribution is not.
fn drop_key(job: Job, shuffle: &ShuffleFact) -> Option<Fix> {
    let &[key] = &shuffle.keys[..] else {
        return None;
    };
    let (step, column) = (&job.scenario.steps[shuffle.step], job.scenario.column(key));
    let is_right = matches!(&step.op, Op::Join(join) if join.on.iter().all(|pair| pair.0 != key));
    let input = step.inputs().nth(usize::from(is_right))?;
    let named = format!("F.col({:?})", column.name);
    let mut keys = vec![("on", job.column_list(&[key]))];
    let (what, condition, kept) = if shuffle.null_share > shuffle.hot_share {
        let condition = "if those rows are not wanted, drop them".to_owned();
        ("nulls", condition, format!("{named}.isNotNull()"))
    } else {
        let suspects = suspects(job, column)?;
        if suspects.len() < column.hot.len() {
            keys.push(("heaviest", suspects.len().to_string()));
        }
        let load: f64 = suspects.iter().map(|key| key.load.amount()).sum();
        let condition = match suspects.len() {
            1 => "if that key is junk, such as a test account, drop it".to_owned(),
            count => format!(
                "if its {count} heaviest keys, with {} of the rows, are junk such as test accounts, drop them",
                percent(shuffle.hot_share * load / suspects[0].load.amount())
            ),
        };
        // In Spark, `~isin` is not true of a null.
        let nulls = if shuffle.null_share > 0.0 {
            format!(" | {named}.isNull()")
        } else {
            String::new()
        };
        let values = python_values(column, suspects);
        ("hot", condition, format!("~{named}.isin({values}){nulls}"))
    };
    keys.push(("drop", what.to_owned()));
    let fix = Fix::new(
        format!("{condition} from {}", job.title(input)),
        job.new_step(&format!("drop_{what}"), "filter", input, &keys),
    );
    Some(fix.code(format!(".filter({kept})")).changing_results(true))
}

/// The heaviest key and those of its order, if they are few. Many such keys, or most of a column's, are its real data.
fn suspects<'a>(job: Job, column: &'a Column) -> Option<&'a [HotKey]> {
    let least_load = column.hot.first()?.load.amount() / job.rules().causes.skewed_from;
    let count = (column.hot).partition_point(|key| key.load.amount() >= least_load);
    let are_few = (1..=job.rules().fixes.most_dropped_keys).contains(&count)
        && (column.distinct).is_none_or(|distinct| 2.0 * (count as f64) < distinct);
    are_few.then(|| &column.hot[..count])
}

/// Keys of a column, as arguments in Python.
fn python_values(column: &Column, keys: &[HotKey]) -> String {
    let is_text = matches!(column.kind, Some(ColumnType::String | ColumnType::Binary));
    let literal = |hot: &HotKey| match hot
        .value
        .as_deref()
        .filter(|value| !stands_for_a_partition(value))
    {
        // JSON's numbers are Python's too, and "007" is neither's.
        Some(value) if !is_text && value.parse::<serde_json::Number>().is_ok() => value.to_owned(),
        Some(value) => serde_json::Value::from(value).to_string(),
        None => "HOT_KEY".to_owned(),
    };
    keys.iter().map(literal).collect::<Vec<_>>().join(", ")
}

/// Undoes whatever keeps AQE from splitting the partition, where a setting can.
fn let_aqe_split(job: Job, join: &JoinFact, shuffle: &ShuffleFact) -> Option<Fix> {
    let conf = &job.scenario.conf;
    let setting =
        |key: &str, value: String| Override::new(format!("spark.sql.adaptive.{key}"), value);
    let on = |key: &str| setting(key, true.to_string());
    let mut set = Vec::new();
    match join.skew {
        SkewHandling::Off if conf.adaptive.is_some() => set.push(on("skewJoin.enabled")),
        SkewHandling::Off => {
            let was_written = job
                .source
                .written("spark.sql.adaptive.skewJoin.enabled")
                .is_some();
            set.push(on("enabled"));
            set.extend(was_written.then(|| on("skewJoin.enabled")));
        }
        SkewHandling::BelowThreshold { .. } => {}
        SkewHandling::Hidden => set.push(Override::new(
            partitions_key(job.scenario),
            conf.highly_compress_partitions,
        )),
        SkewHandling::PartitioningNeeded => set.push(on("forceOptimizeSkewedJoin")),
        _ => return None,
    }
    let change = match set.is_empty() {
        true => "lower that threshold",
        false => "let AQE split the partition",
    };
    // The sizes in force with AQE on, which a job that has it off does not show.
    let with_aqe = job
        .source
        .with(None, &[on("enabled")])
        .ok()?
        .resolve()
        .ok()?
        .conf
        .adaptive?;
    let key_bytes = shuffle.bytes * key_share(shuffle);
    let threshold_bytes = ((key_bytes / job.rules().causes.skewed_from / MIB)
        .log2()
        .floor()
        .exp2())
    .max(job.rules().fixes.least_skew_threshold_mib)
        * MIB;
    if threshold_bytes < with_aqe.skew_threshold_bytes {
        set.push(setting(
            "skewJoin.skewedPartitionThresholdInBytes",
            size_setting(threshold_bytes),
        ));
    }
    if threshold_bytes / 2.0 < with_aqe.advisory_bytes {
        set.push(setting(
            "advisoryPartitionSizeInBytes",
            size_setting(threshold_bytes / 2.0),
        ));
    }
    (!set.is_empty()).then(|| Fix::new(change, set).lever("AQE's skew join"))
}

fn salt(job: Job, shuffle: &ShuffleFact) -> Option<Fix> {
    let rules = &job.rules().fixes;
    let fair_ways = key_share(shuffle) * job.slots() * rules.salt_factor;
    let ways = (fair_ways.floor().log2().ceil().exp2() as u32)
        .max(rules.least_salt)
        .min(rules.most_salt);
    let key = job.step_key(shuffle.step, "salt");
    let column =
        format!(".withColumn(\"salt\", F.when(is_hot, F.floor(F.rand() * {ways})).otherwise(0))");
    let caveat =
        "a count distinct, a percentile or an average of averages taken by salt comes out wrong";
    match &job.scenario.steps[shuffle.step].op {
        Op::Join(join) if join.salt < ways => {
            let change = format!(
                "salt the key {ways} ways, and copy its match for each. Drop the salt after the join: {caveat}"
            );
            let copies = format!(
                "other.withColumn(\"salt\", F.explode(F.sequence(F.lit(0), F.when(is_hot, {}).otherwise(0))))",
                ways - 1
            );
            Some(Fix::of(change, key, ways).code(format!("skewed{column}\n{copies}")))
        }
        // The parts of a salted list add up to the same list.
        Op::Aggregate(aggregate)
            if aggregate
                .functions
                .iter()
                .any(|function| function.kind == FunctionKind::CollectList) =>
        {
            None
        }
        Op::Aggregate(aggregate) if aggregate.salt < ways => {
            let cannot_merge =
                |kind| matches!(kind, FunctionKind::CountDistinct | FunctionKind::Percentile);
            let change = format!(
                "aggregate by the key and a salt of {ways} values, then by the key alone; {caveat}"
            );
            let changes_results = aggregate
                .functions
                .iter()
                .any(|function| cannot_merge(function.kind));
            Some(
                Fix::of(change, key, ways)
                    .code(column)
                    .changing_results(changes_results),
            )
        }
        _ => None,
    }
}
