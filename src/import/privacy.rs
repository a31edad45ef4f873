//! Which of a log's names may go in a scenario, which gets committed.

use crate::eventlog::RecordedRun;

const MOST_WORDS: usize = 8;

/// The application's name, up to its first word that could be a path, an address or an argument.
pub(super) fn application_name(run: &RecordedRun) -> String {
    let is_plain = |word: &&str| {
        let word = word.strip_suffix(".py").unwrap_or(word).to_lowercase();
        word.chars()
            .all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
            && !word.starts_with("ip-")
            && user_and_host(run).all(|name| !word.contains(&name))
    };
    let words = run.name.iter().flat_map(|name| name.split_whitespace());
    let words: Vec<_> = words.take_while(is_plain).take(MOST_WORDS).collect();
    if words.is_empty() {
        "Imported run".to_owned()
    } else {
        words.join(" ")
    }
}

/// Whether a table's folder is named after a person or a host, and not after its data.
pub(super) fn is_personal(run: &RecordedRun, folder: &str) -> bool {
    folder.contains('@') || user_and_host(run).any(|name| name == folder.to_lowercase())
}

/// In lower case, and without their domains.
fn user_and_host(run: &RecordedRun) -> impl Iterator<Item = String> {
    [run.user.as_deref(), run.property("spark.driver.host")]
        .into_iter()
        .filter_map(|name| name?.split(['@', '.']).next())
        .filter(|name| name.contains(char::is_alphabetic))
        .map(str::to_lowercase)
}
