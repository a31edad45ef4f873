//! What fails instead of spilling, each judged on the worst task or the fullest node.
//!
//! A hazard's load is its need over its limit. Real Spark's edge is not sharp, so a load near 1 is a risk and only one
//! well past it is a failure.

use super::{Builder, Pipeline};
use crate::data::{Distribution, Flow, Knowledge, RowOrder};
use crate::engine::StageWork;
use crate::planner::physical::{Aggregation, Physical};
use crate::planner::{Failure, FailureKind};
use crate::scenario::{FunctionKind, Op, UdfKind};
use crate::task_cost::{Structure, Task};
use crate::units::{GIB, MIB, bytes, count};

/// `BroadcastExchangeExec.MAX_BROADCAST_TABLE_ROWS`, for a long key and for any other.
const BROADCAST_ROWS: [f64; 2] = [512_000_000.0, 357_913_941.0];
/// The longest array of the JVM, and so the largest row.
const MAX_ROW_BYTES: f64 = 2.0 * GIB;
/// Rows in a batch for a pickled UDF.
const PICKLE_BATCH_ROWS: f64 = 100.0;
const HEAP_PHRASE: &str = "java.lang.OutOfMemoryError: Java heap space";

fn hazard(kind: FailureKind, load: f64, message: String, remedy: &str) -> Failure {
    Failure {
        kind,
        stage: 0,
        message,
        remedy: remedy.to_owned(),
        load,
    }
}

fn tightest<const N: usize>(limits: [Failure; N]) -> Failure {
    limits
        .into_iter()
        .reduce(|tightest, next| {
            if next.load > tightest.load {
                next
            } else {
                tightest
            }
        })
        .expect("there is a limit")
}

impl Builder<'_> {
    fn is_near(&self, load: f64) -> bool {
        load >= self.costs.constants.memory.at_risk_from
    }

    /// Sorts a stage's hazards into the one that it fails on, if any, and the risks. A failing task is tried again
    /// until its attempts run out, each time getting as far as its memory lasts.
    pub(super) fn judge(
        &self,
        stage: usize,
        hazards: Vec<(Failure, Option<usize>)>,
        work: &mut StageWork,
    ) -> (Option<Failure>, Vec<Failure>) {
        let (mut failure, mut risks) = (None, Vec::new());
        for (found, task) in hazards {
            let found = Failure { stage, ..found };
            if found.load < self.costs.constants.memory.fails_from {
                risks.push(found);
            } else if failure.is_none() {
                match task.and_then(|task| work.tasks.get_mut(task)) {
                    Some(task) => {
                        let attempts = if self.scenario.cluster.local {
                            1
                        } else {
                            self.scenario.conf.task_max_failures
                        };
                        let share = f64::from(attempts) / found.load;
                        (task.cpu_s, task.wait_s, task.fatal) =
                            (task.cpu_s * share, task.wait_s * share, true);
                        (task.disk_bytes, task.network_bytes) =
                            (task.disk_bytes * share, task.network_bytes * share);
                    }
                    None => work.fatal = true,
                }
                failure = Some(found);
            }
        }
        (failure, risks)
    }

    fn result_size_limit(&self, kind: FailureKind, sent_bytes: f64, remedy: &str) -> Failure {
        let limit = self.scenario.conf.max_result_bytes.unwrap_or(f64::INFINITY);
        let message = format!(
            "the driver receives {} against a limit of {}: \"Total size of serialized results is bigger than spark.driver.maxResultSize\"",
            bytes(sent_bytes),
            bytes(limit.min(1e21))
        );
        hazard(kind, sent_bytes / limit, message, remedy)
    }

    pub(super) fn result_hazard(&self, sent_bytes: f64, row_bytes: f64) -> Option<Failure> {
        let heap_bytes = self.scenario.cluster.driver_heap_bytes;
        let need = row_bytes * self.costs.constants.memory.result_heap_factor;
        if !self.is_near(need / heap_bytes)
            && !self
                .is_near(sent_bytes / self.scenario.conf.max_result_bytes.unwrap_or(f64::INFINITY))
        {
            return None;
        }
        let remedy = "Write the result instead of collecting it, or raise spark.driver.maxResultSize and spark.driver.memory. More executor memory does not help.";
        let by_size = self.result_size_limit(FailureKind::DriverResult, sent_bytes, remedy);
        if by_size.load >= self.costs.constants.memory.fails_from {
            return Some(by_size);
        }
        let message = format!(
            "the collected rows need {} of the driver's {} heap: \"{HEAP_PHRASE}\"",
            bytes(need),
            bytes(heap_bytes)
        );
        Some(tightest([
            by_size,
            hazard(
                FailureKind::DriverResult,
                need / heap_bytes,
                message,
                remedy,
            ),
        ]))
    }

    pub(super) fn broadcast_hazard(
        &self,
        flow: &Flow,
        rows: f64,
        integral_key: bool,
    ) -> Option<Failure> {
        Some(self.broadcast_limit(flow, rows, integral_key))
            .filter(|limit| self.is_near(limit.load))
    }

    /// The first limit that a broadcast of these rows passes, or else the one that it comes nearest.
    pub(super) fn broadcast_limit(&self, flow: &Flow, rows: f64, integral_key: bool) -> Failure {
        let (cluster, conf, constants) = (
            &self.scenario.cluster,
            &self.scenario.conf,
            &self.costs.constants.memory,
        );
        let sent_bytes = rows
            * self
                .costs
                .compressed(flow, RowOrder::Mixed, f64::INFINITY)
                .row_bytes;
        let table_bytes = self.memory().hash_table_bytes(flow, rows, integral_key);
        // The heap holds discarded buffers beside live ones, so its need rises smoothly where the table doubles.
        let unrounded_bytes = Structure::hash_map(flow.row_bytes(), 0.0).bytes(rows)
            - f64::from(integral_key) * 16.0 * rows;
        let driver_bytes = sent_bytes + unrounded_bytes * constants.broadcast_heap_factor;
        let row_limit = BROADCAST_ROWS[usize::from(!integral_key)];
        let on_driver = "Join by sort-merge instead, or give the driver more memory. More executor memory does not help.";
        let too_large = "Join by sort-merge instead. No amount of memory helps.";
        let limit = |load: f64, remedy, message: &dyn Fn() -> String| {
            hazard(
                FailureKind::Broadcast,
                load,
                if self.is_near(load) {
                    message()
                } else {
                    String::new()
                },
                remedy,
            )
        };
        let limits = [
            self.result_size_limit(FailureKind::Broadcast, sent_bytes, "Join by sort-merge instead, or raise spark.driver.maxResultSize. More executor memory does not help."),
            limit(rows / row_limit, too_large, &|| format!("the broadcast has {} rows: \"Cannot broadcast the table over {row_limit} rows\"", count(rows))),
            limit(driver_bytes / cluster.driver_heap_bytes, on_driver, &|| {
                let (need, heap) = (bytes(driver_bytes), bytes(cluster.driver_heap_bytes));
                format!("the broadcast needs {need} of the driver's {heap} heap: \"Not enough memory to build and broadcast the table to all worker nodes\"")
            }),
            limit(table_bytes / conf.max_broadcast_bytes, too_large, &|| {
                format!("the broadcast table takes {}: \"Cannot broadcast the table that is larger than {}\"", bytes(table_bytes), bytes(conf.max_broadcast_bytes))
            }),
            limit((table_bytes + sent_bytes) / cluster.executor.heap_bytes, "Join by sort-merge instead. More executor memory helps.", &|| {
                format!("each executor must hold a broadcast table of {} in a heap of {}: \"{HEAP_PHRASE}\"", bytes(table_bytes), bytes(cluster.executor.heap_bytes))
            }),
        ];
        limits
            .iter()
            .find(|limit| limit.load >= constants.fails_from)
            .cloned()
            .unwrap_or_else(|| tightest(limits))
    }

    /// From each task's (rows to build, allowance).
    pub(super) fn build_hazard(
        &self,
        flow: &Flow,
        integral_key: bool,
        needs: impl Iterator<Item = (f64, f64)>,
    ) -> Option<(Failure, Option<usize>)> {
        let tightness = |need: &(usize, (f64, f64))| need.1.0 / need.1.1;
        let (task, (rows, allowance_bytes)) = needs
            .enumerate()
            .max_by(|left, right| tightness(left).total_cmp(&tightness(right)))?;
        let room_rows = self
            .memory()
            .hash_table_rows(flow, integral_key, allowance_bytes);
        self.is_near(rows / room_rows).then(|| {
            let message = format!(
                "one task builds a hash table of {} rows, and its {} of execution memory holds {}: \"Can't acquire memory to build hash relation\"",
                count(rows),
                bytes(allowance_bytes),
                count(room_rows)
            );
            let remedy = "Use more shuffle partitions, or join by sort-merge, which spills. More executor memory helps.";
            (hazard(FailureKind::BuildSide, rows / room_rows, message, remedy), Some(task))
        })
    }

    /// A sort-merge join copies all rows of the current key on one side to the heap. Null keys are passed over.
    pub(super) fn buffered_key_hazard(
        &self,
        tasks: &[Task],
        flow: &Flow,
        key: &Distribution,
    ) -> Option<(Failure, Option<usize>)> {
        let rows = |task: &Task| (task.rows * task.top_key_share).min(flow.rows * key.top_share());
        let (task, rows) = tasks
            .iter()
            .map(rows)
            .enumerate()
            .max_by(|left, right| left.1.total_cmp(&right.1))?;
        let need = rows * (flow.row_bytes() + self.costs.constants.memory.buffered_row_bytes);
        let heap_bytes = self.scenario.cluster.executor.heap_bytes;
        self.is_near(need / heap_bytes).then(|| {
            let message = format!("the join buffers {} rows of one key, {} in a heap of {}: \"{HEAP_PHRASE}\"", count(rows), bytes(need), bytes(heap_bytes));
            let remedy = "Put the side with the hot key first, or salt the key. More executor memory helps; more partitions do not.";
            (hazard(FailureKind::HugeGroup, need / heap_bytes, message, remedy), Some(task))
        })
    }

    /// An object aggregate holds all values of one group on the heap, and a list must then fit in one row.
    pub(super) fn check_group(
        &self,
        pipeline: &mut Pipeline,
        node: &Physical,
        aggregation: &Aggregation,
    ) {
        let Some(Op::Aggregate(aggregate)) = node.step.map(|step| &self.scenario.steps[step].op)
        else {
            return;
        };
        let input = &node.inputs[0].flow;
        let rows = input.rows
            * aggregation
                .distribution
                .top_share()
                .max(aggregation.distribution.null_share());
        let (mut need, mut row_bytes) = (0.0, 0.0);
        for function in &aggregate.functions {
            let Some(field) = input
                .field(function.result)
                .or(function.argument.and_then(|id| input.field(id)))
            else {
                continue;
            };
            let elements = match function.kind {
                FunctionKind::CollectList => rows,
                FunctionKind::CollectSet | FunctionKind::Percentile => field.values.distinct(rows),
                _ => continue,
            };
            need += elements
                * (self.costs.constants.memory.element_bytes
                    + self.costs.constants.memory.element_copies * field.shape.length);
            row_bytes += f64::from(function.kind != FunctionKind::Percentile)
                * elements
                * field.shape.row_bytes();
        }
        let heap_bytes = self.scenario.cluster.executor.heap_bytes;
        if !self.is_near((need / heap_bytes).max(row_bytes / MAX_ROW_BYTES)) {
            return;
        }
        let group = format!("one group has {} rows", count(rows));
        let on_heap = format!(
            "{group}, which need {} in a heap of {}: \"{HEAP_PHRASE}\"",
            bytes(need),
            bytes(heap_bytes)
        );
        let in_row = format!(
            "{group}, a list of {}, and a row holds 2 GiB: \"Cannot grow BufferHolder\"",
            bytes(row_bytes)
        );
        let mut failure = tightest([
            hazard(
                FailureKind::HugeGroup,
                need / heap_bytes,
                on_heap,
                "Drop or cap that group. More executor memory helps, up to 2 GiB a list; more partitions do not.",
            ),
            hazard(
                FailureKind::HugeGroup,
                row_bytes / MAX_ROW_BYTES,
                in_row,
                "Drop or cap that group. More executor memory does not help.",
            ),
        ]);
        // The size of a group that nobody described is a guess, which can warn but not condemn.
        let key = &aggregation.distribution;
        if aggregate.groups.is_none()
            && input.knowledge(&aggregation.by) == Knowledge::Guessed
            && key.hot_share() + key.null_share() == 0.0
        {
            failure.load = failure.load.min(self.costs.constants.memory.at_risk_from);
        }
        pipeline
            .hazards
            .push((failure, Some(pipeline.worst(|task| task.rows).0)));
    }

    /// Each running task has a Python worker outside the heap, and the container is killed when they outgrow it.
    pub(super) fn check_python(&self, pipeline: &mut Pipeline, kind: UdfKind, argument_bytes: f64) {
        let (cluster, constants) = (&self.scenario.cluster, &self.costs.constants.memory);
        let (worker_mib, batch_rows) = match kind {
            UdfKind::Python if !self.scenario.conf.arrow_python_udfs => {
                (constants.python_worker_mib, PICKLE_BATCH_ROWS)
            }
            _ => (
                constants.pandas_worker_mib,
                self.scenario.conf.arrow_batch_rows,
            ),
        };
        let (task, rows) = pipeline.worst(|task| task.rows);
        let workers = (pipeline.task_count() / f64::from(cluster.executors))
            .ceil()
            .min(f64::from(cluster.executor.slots));
        let need = workers
            * (worker_mib * MIB
                + batch_rows.min(rows) * argument_bytes * constants.python_batch_factor);
        let outside_bytes =
            cluster.executor.overhead_bytes + cluster.executor.python_bytes.unwrap_or(0.0);
        let load =
            need / (outside_bytes + cluster.executor.heap_bytes * constants.untouched_heap_share);
        if !cluster.local && self.is_near(load) {
            let message = format!(
                "{workers} Python workers need {} beside the heap, and the overhead is {}: \"Container killed by YARN for exceeding physical memory limits\" (exit code 137)",
                bytes(need),
                bytes(outside_bytes)
            );
            let remedy = "Raise spark.executor.memoryOverhead, or lower spark.sql.execution.arrow.maxRecordsPerBatch. More executor heap hardly helps.";
            pipeline.hazards.push((
                hazard(FailureKind::PythonOverhead, load, message, remedy),
                Some(task),
            ));
        }
    }

    /// The fullest node holds its share of all shuffle files, the largest task's own files, and its neighbours' spill.
    pub(super) fn check_disk(&self, pipeline: &mut Pipeline) {
        let cluster = &self.scenario.cluster;
        let (task, own_bytes) =
            pipeline.worst(|task| task.volumes.disk_spill_bytes + task.volumes.shuffle_write_bytes);
        let Some(worst) = pipeline.tasks.get(task).map(|task| task.volumes) else {
            return;
        };
        let (tasks, nodes) = (pipeline.task_count(), f64::from(cluster.nodes));
        let neighbours = (tasks / nodes).ceil().min(f64::from(
            cluster.executors_per_node * cluster.executor.slots,
        )) - 1.0;
        let usual_spill_bytes = (pipeline.total(|task| task.volumes.disk_spill_bytes)
            - worst.disk_spill_bytes)
            / (tasks - 1.0).max(1.0);
        let need = (self.shuffle_files_bytes - worst.shuffle_write_bytes) / nodes
            + own_bytes
            + neighbours * usual_spill_bytes;
        let load = need / cluster.machine.disk_bytes;
        // A later stage is not to blame for a disk that an earlier one filled.
        let fills_disk = |failure: &Failure| failure.kind == FailureKind::DiskFull;
        let already_full = self
            .stages
            .iter()
            .any(|stage| stage.failure.as_ref().is_some_and(fills_disk));
        if own_bytes > 0.0 && self.is_near(load) && !already_full {
            let message = format!(
                "the fullest node needs {} for shuffle and spill files and has {}: \"java.io.IOException: No space left on device\"",
                bytes(need),
                bytes(cluster.machine.disk_bytes)
            );
            let remedy = "Give the workers larger disks, spread any hot key, or add nodes. More executor memory helps only by spilling less.";
            // Where no one task fills the disk, it fills as the stage nears its end.
            pipeline.hazards.push((
                hazard(FailureKind::DiskFull, load, message, remedy),
                (own_bytes > need / 2.0).then_some(task),
            ));
        }
    }
}
