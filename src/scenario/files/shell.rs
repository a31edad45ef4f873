//! What a shell takes out of a command before it splits the words: comments, and commands within it.

/// Stands for the output of a command, as a part of one word.
const OUTPUT: &str = "$(…)";

/// Reads the lines of one command in turn.
#[derive(Default)]
pub(super) struct Shell {
    /// The quote that an earlier line left open.
    quote: Option<char>,
}

impl Shell {
    /// The line without its comment, and without the text of each `$(command)` or command in backticks.
    pub fn plain(&mut self, line: &str) -> String {
        let (mut plain, mut rest, mut starts_word) = (String::new(), line, true);
        let mut may_hold_commands = true;
        while let Some(letter) = rest.chars().next() {
            let next = rest.chars().nth(1);
            let mut length = letter.len_utf8();
            match (letter, next, self.quote) {
                (_, _, Some(quote)) if letter == quote => self.quote = None,
                (_, _, Some('\'')) => {}
                ('"' | '\'', _, None) => self.quote = Some(letter),
                ('#', _, None) if starts_word => break,
                // A continuation mark with a comment after it.
                ('\\' | '`', Some(' '), _) if starts_word => {}
                // The backtick is PowerShell's escape.
                ('\\', Some(next), _) | ('`', Some(next @ ('$' | '"')), _) => {
                    length += next.len_utf8()
                }
                ('`', _, _) | ('$', Some('('), _) if may_hold_commands => {
                    if let Some(end) = command_end(rest) {
                        plain.push_str(if rest.starts_with("`#") { "" } else { OUTPUT });
                        (rest, starts_word) = (&rest[end + 1..], false);
                        continue;
                    }
                    // Looking again from each later mark would take time without bound.
                    may_hold_commands = false;
                }
                _ => {}
            }
            plain.push_str(&rest[..length]);
            (rest, starts_word) = (&rest[length..], letter.is_whitespace());
        }
        plain
    }
}

/// The mark that closes the command with which `text` starts.
fn command_end(text: &str) -> Option<usize> {
    if let Some(command) = text.strip_prefix('`') {
        return command.find('`').map(|end| end + 1);
    }
    let mut depth = 0;
    text.bytes().position(|letter| {
        depth += i32::from(letter == b'(') - i32::from(letter == b')');
        letter == b')' && depth == 0
    })
}
