//! Spark's version, which picks its defaults.

use crate::notes::Problem;
use crate::values::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SparkVersion {
    pub major: u32,
    pub minor: u32,
}

/// Reads `spark_version`: "3.5", "4.1", "3.3.2-amzn-0". A bare "3" or "4" is the release that the model was checked on.
pub fn parse_version(text: &str) -> Result<SparkVersion, Problem> {
    let mut parts = text
        .trim()
        .trim_start_matches(['v', 'V'])
        .split(['.', '-', '+'])
        .map(str::parse::<u32>);
    let (major, minor) = match (parts.next(), parts.next()) {
        (Some(Ok(major @ 1..=4)), Some(Ok(minor))) => (major, minor),
        (Some(Ok(3)), None) => (3, 5),
        (Some(Ok(4)), None) => (4, 1),
        _ => {
            let message = format!("{} is not a Spark version from 1.0 to 4.x", quoted(text));
            return Err(Problem::new(
                "spark_version",
                message,
                r#"write it like "3.5" or "4.1": Spark's own version, not the platform's release"#,
            ));
        }
    };
    Ok(SparkVersion { major, minor })
}

impl std::fmt::Display for SparkVersion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}
