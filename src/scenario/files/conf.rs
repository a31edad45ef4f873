//! `conf`: a `spark-defaults.conf`, or a file that holds a `spark-submit` command.

use crate::limits::MAX_SETTINGS;
use crate::notes::{Assumption, Weight};
use crate::scenario::diagnostics::{Diagnostics, Mistake, Mistakes};
use crate::scenario::document::{Entry, Node};
use crate::scenario::place::Place;
use crate::spark::{self, Settings};
use crate::spelling::nearest;
use crate::values::quoted;

/// The options of `spark-submit` that stand for a setting.
const OPTIONS: [(&str, &str); 7] = [
    ("--master", "master"),
    ("--num-executors", "executor.instances"),
    ("--executor-cores", "executor.cores"),
    ("--executor-memory", "executor.memory"),
    ("--total-executor-cores", "cores.max"),
    ("--driver-memory", "driver.memory"),
    ("--driver-cores", "driver.cores"),
];

/// Its options that take no value.
const SWITCHES: [&str; 4] = ["--verbose", "-v", "--supervise", "--load-spark-defaults"];

const LAUNCHERS: [&str; 6] = [
    "spark-submit",
    "spark2-submit",
    "spark3-submit",
    "pyspark",
    "spark-shell",
    "spark-sql",
];

#[derive(Debug, Default)]
pub struct Conf {
    /// Without `spark.`, each key once.
    pub settings: Vec<Entry>,
    /// What the file holds that has no effect.
    pub notes: Vec<Assumption>,
}

impl Conf {
    /// A later value wins, as in Spark.
    fn set(&mut self, key: &str, value: &str, place: Place) {
        self.settings.retain(|entry| &*entry.key != key);
        self.settings.push(Entry {
            key: key.into(),
            key_place: place.clone(),
            node: Node::scalar(value.trim(), place),
        });
    }

    fn note(&mut self, message: String) {
        self.notes
            .push(Assumption::new(Weight::Major, "conf", message));
    }
}

pub fn parse(file: &Place) -> Result<Conf, Diagnostics> {
    let mistakes = Mistakes::default();
    if file.text.content.trim().is_empty() {
        return Err(no_setting(file).into());
    }
    let lines = logical_lines(file);
    let settings = |(line, _): &(String, Place)| line.matches(" -").count().max(1);
    if lines.iter().map(settings).sum::<usize>() > MAX_SETTINGS {
        let message = format!("this file has more settings than the limit of {MAX_SETTINGS}");
        return Err(
            Mistake::new(&file.at(0..0), message, "check that it is the right file").into(),
        );
    }
    let mut commands = lines
        .iter()
        .filter_map(|(line, place)| Some((arguments(line)?, place)));
    let mut conf = Conf::default();
    match (commands.next(), commands.next()) {
        (Some(_), Some((_, second))) => {
            mistakes.add(
                second,
                "this file holds more than one command",
                "keep the one for this job",
            );
        }
        (Some((arguments, place)), None) => {
            mistakes.keep(read_command(arguments, place, &mut conf));
        }
        (None, _) => {
            for (line, place) in &lines {
                mistakes.keep(read_property(line, place, &mut conf));
            }
            if let Some((_, first)) = lines
                .first()
                .filter(|_| conf.settings.is_empty() && mistakes.count() == 0)
            {
                mistakes.push(no_setting(first));
            }
        }
    }
    mistakes.finish(Some(conf))
}

fn no_setting(place: &Place) -> Mistake {
    let help = "it takes lines such as `spark.executor.memory 8g`, or a spark-submit command";
    Mistake::new(place, "this file holds no Spark setting", help)
}

/// The lines that are not blank or comments, joined where one ends in the continuation mark of sh, cmd or PowerShell, or
/// where the mark was lost in pasting and the next starts with an option.
fn logical_lines(file: &Place) -> Vec<(String, Place)> {
    let mut lines: Vec<(String, Place)> = Vec::new();
    let mut continues = false;
    for (line, place) in file.lines() {
        let line = line.trim();
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let marked = (line.strip_suffix('\\'))
            .or(line.strip_suffix(" ^"))
            .or(line.strip_suffix(" `"));
        let text = marked.unwrap_or(line);
        match lines.last_mut() {
            Some((joined, whole)) if continues || line.starts_with("--") => {
                joined.push(' ');
                joined.push_str(text);
                whole.span.end = place.span.end;
            }
            _ => lines.push((text.to_owned(), place)),
        }
        continues = marked.is_some();
    }
    lines
}

/// What follows the launcher's name, if the line is a command.
fn arguments(line: &str) -> Option<&str> {
    if line.starts_with("--") {
        return Some(line);
    }
    let mut rest = line;
    while !rest.is_empty() && !line.starts_with("spark.") {
        let (word, tail) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let program = word
            .trim_matches(['"', '\''])
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default();
        let is_first = rest.len() == line.len();
        rest = tail.trim_start();
        // `pip install pyspark` and `echo spark-submit failed` are no commands.
        if LAUNCHERS.contains(&program.trim_end_matches(".cmd"))
            && (is_first || rest.starts_with('-'))
        {
            return Some(rest);
        }
    }
    None
}

/// `key value`, `key=value` or `key: value`. Like Spark, it passes over keys of other programs.
fn read_property(line: &str, place: &Place, conf: &mut Conf) -> Result<(), Mistake> {
    let is_separator = |letter: char| letter.is_whitespace() || letter == '=' || letter == ':';
    let (key, value) = line.split_once(is_separator).unwrap_or((line, ""));
    let value = value.trim_start();
    let value = value.strip_prefix(['=', ':']).unwrap_or(value);
    // No setting that the model reads can hold a comment or a quote.
    let value = value.split('#').next().unwrap_or(value).trim();
    set_property(key, value.trim_matches(['"', '\'']), place.clone(), conf)
}

fn set_property(key: &str, value: &str, place: Place, conf: &mut Conf) -> Result<(), Mistake> {
    let name = spark::short_name(key);
    if name.len() < key.len() {
        conf.set(name, value, place);
        return Ok(());
    }
    let misspelt = key
        .split_once('.')
        .filter(|(first, _)| nearest(first, ["spark"]).is_some());
    let meant = misspelt.map_or(key, |(_, rest)| rest);
    if matches!(Settings::default().set(meant, value.trim()), Ok(None)) {
        let message = format!(
            "Spark ignores {}, which does not start with `spark.`",
            quoted(key)
        );
        return Err(Mistake::new(
            &place,
            message,
            format!("write spark.{meant}"),
        ));
    }
    Ok(())
}

fn read_command(arguments: &str, command: &Place, conf: &mut Conf) -> Result<(), Mistake> {
    let place_of = |text: &str| {
        let found = command.text.content[command.span.clone()].rfind(text);
        let start = found.map(|offset| command.span.start + offset);
        start.map_or_else(
            || command.clone(),
            |start| command.at(start..start + text.len()),
        )
    };
    if let Some(typeset) = arguments.matches(['“', '”', '‘', '’', '–', '—']).next() {
        let message = "a word processor has changed the quotes or dashes of this command";
        return Err(Mistake::new(
            &place_of(typeset),
            message,
            "type them again as \", ' and --",
        ));
    }
    // A command that was pasted onto one line keeps its continuation marks.
    let words = shlex::split(&arguments.replace(" \\ ", " ")).ok_or_else(|| {
        Mistake::new(
            command,
            "a quote in this command is never closed",
            "close it",
        )
    })?;
    let mut words = words.iter().map(String::as_str);
    let mut by_option = Vec::new();
    while let Some(word) = words.next() {
        if SWITCHES.contains(&word) {
            continue;
        }
        if !word.starts_with('-') {
            if let Some(late) = words.find(|word| is_setting_option(word)) {
                let (late, word) = (late.split('=').next().unwrap_or(late), quoted(word));
                conf.note(format!(
                    "{late} and all else after {word} goes to the application, not to Spark"
                ));
            }
            break;
        }
        let (option, value) = match word.split_once('=') {
            Some((option, value)) => (option, Some(value)),
            None => (word, words.next().filter(|value| !value.starts_with("--"))),
        };
        let refuse = |message: String, help: String| Mistake::new(&place_of(option), message, help);
        let value = value.ok_or_else(|| {
            refuse(
                format!("{} has no value", quoted(option)),
                "write one after it".into(),
            )
        })?;
        match (option, OPTIONS.iter().find(|(name, _)| *name == option)) {
            (_, Some((_, key))) => by_option.push((key, value, place_of(option))),
            ("--conf" | "-c", _) => {
                let (key, setting) = value.split_once('=').ok_or_else(|| {
                    let help = "write --conf spark.executor.memory=8g, with no spaces around the =";
                    Mistake::new(
                        &place_of(value),
                        format!("{} is not KEY=VALUE", quoted(value)),
                        help,
                    )
                })?;
                set_property(key.trim(), setting, place_of(key), conf)?;
            }
            ("--properties-file", _) => {
                conf.note("the command's --properties-file is not read".to_owned())
            }
            _ => {
                if let Some(meant) = nearest(
                    option,
                    OPTIONS.map(|(name, _)| name).into_iter().chain(["--conf"]),
                ) {
                    let message = format!("spark-submit has no option {}", quoted(option));
                    return Err(refuse(message, format!("did you mean `{meant}`?")));
                }
            }
        }
    }
    // An option wins over `--conf`, wherever each stands.
    for (key, value, place) in by_option {
        conf.set(key, value, place);
    }
    Ok(())
}

fn is_setting_option(word: &str) -> bool {
    let option = word.split('=').next().unwrap_or(word);
    option == "--conf" || OPTIONS.iter().any(|(name, _)| *name == option)
}
