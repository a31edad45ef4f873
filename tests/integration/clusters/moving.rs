//! A job whose platform alone is overridden.

use shufflecast::cluster::{Cluster, ClusterSpec};

use super::{BIG_EXECUTORS, PLATFORMS, placed, spec};

fn moved_from_emr(platform: &str, nodes: u32, words: &str) -> Cluster {
    let moved = ClusterSpec {
        moved_from: Some("emr".into()),
        ..spec(platform, "m5d.4xlarge", nodes)
    };
    placed(&moved, words).cluster
}

#[test]
fn it_keeps_its_cores() {
    for platform in PLATFORMS {
        let slots = moved_from_emr(platform, 0, BIG_EXECUTORS).slots();
        assert!((145..=148).contains(&slots), "{platform}: {slots}");
    }
}

#[test]
fn dynamic_allocation_keeps_its_least_cores_and_still_pays_for_idle_nodes() {
    let words = "dynamicAllocation.enabled=true dynamicAllocation.minExecutors=60 executor.cores=2";
    let glue = moved_from_emr("glue", 10, words);
    assert_eq!(
        (glue.slots(), glue.dynamic.unwrap().min_executors),
        (160, 60 * 2 / 4)
    );
    assert_eq!(
        moved_from_emr("dataproc", 10, words).describe(),
        "10 n2-standard-16 on Dataproc"
    );
}
