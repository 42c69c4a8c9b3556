//! Splits a command line into simple commands, without expanding its words or simulating its effects.

use brush_parser::Token;

use super::environment::parse_assignment;
use super::preprocess::{PartTable, WordPart, preprocess_with_sources, split_at_markers};
use super::{AnalysisError, MAX_NESTING_DEPTH, UNKNOWN_PLACEHOLDER, syntax};

const MAX_LINE_BYTES: usize = 64 << 10;

/// The operator before a command. Where several are adjacent, as in `a && (b)`, the greatest applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControlOperator {
    /// `;`, `&`, a newline, or the start of the line.
    #[default]
    Sequence,
    Pipe,
    And,
    Or,
    /// A parenthesis, or the end of a `case` branch.
    Grouping,
}

impl ControlOperator {
    fn parse(operator: &str) -> Self {
        match operator {
            ";" | "&" | "\n" => Self::Sequence,
            "|" | "|&" => Self::Pipe,
            "&&" => Self::And,
            "||" => Self::Or,
            _ => Self::Grouping,
        }
    }
}

#[derive(Debug, Default)]
pub struct ShellWord {
    /// The word as written.
    pub source: String,
    /// The word without quotes and escapes. Expansions such as `$HOME` are kept as written.
    pub text: String,
    /// Whether the word's value may differ from `text`.
    pub may_expand: bool,
}

impl ShellWord {
    /// Returns whether the word is an assignment or a reserved word that a program name can follow.
    pub fn is_command_prefix(&self) -> bool {
        let is_reserved = matches!(
            self.source.as_str(),
            "if" | "then" | "elif" | "else" | "while" | "until" | "do" | "!" | "{"
        );
        is_reserved || parse_assignment(&self.source).is_some()
    }

    /// Returns whether the word, in place of a program name, starts a condition, a loop or a function.
    pub fn starts_control_flow(&self) -> bool {
        let is_reserved = matches!(
            self.source.as_str(),
            "if" | "case" | "for" | "select" | "while" | "until" | "function" | "[["
        );
        is_reserved || self.source.starts_with("((")
    }
}

#[derive(Debug, Default)]
pub struct SimpleCommand {
    pub operator: ControlOperator,
    /// The words, including assignments and reserved words but not redirections. May be empty.
    pub words: Vec<ShellWord>,
    /// Whether the input is a here-document or a here-string.
    pub has_here_document: bool,
    /// The commands of each substitution in the words and redirections.
    pub substitutions: Vec<Vec<SimpleCommand>>,
}

/// Returns the simple commands of `command_line` in order. Fails if the line is too large or too deeply
/// nested, or if a quote, a substitution or a here-document is not closed.
pub fn split_command_line(command_line: &str) -> Result<Vec<SimpleCommand>, AnalysisError> {
    if command_line.len() > MAX_LINE_BYTES {
        return Err(AnalysisError::TooLarge);
    }
    split_at_depth(command_line, 0)
}

/// Returns an upper bound on the number of command substitutions and `${ }` expansions in `command_line`.
pub fn count_substitutions(command_line: &str) -> usize {
    let openers = ["$(", "${", "`"].iter();
    openers
        .map(|opener| command_line.matches(opener).count())
        .sum()
}

fn split_at_depth(script: &str, depth: usize) -> Result<Vec<SimpleCommand>, AnalysisError> {
    if depth > MAX_NESTING_DEPTH {
        return Err(AnalysisError::TooDeep);
    }
    let (preprocessed, table) = preprocess_with_sources(script)?;
    // A shell accepts this, but a here-document whose delimiter was misread would hide all later commands.
    if table.is_incomplete {
        return Err(AnalysisError::Syntax);
    }
    CommandSplitter { table, depth }.split_script(&preprocessed)
}

struct CommandSplitter {
    table: PartTable,
    /// The number of quoted strings that enclose the script.
    depth: usize,
}

impl CommandSplitter {
    fn split_script(&self, preprocessed: &str) -> Result<Vec<SimpleCommand>, AnalysisError> {
        let mut commands = Vec::new();
        let mut command = SimpleCommand::default();
        let mut tokens = syntax::tokenize(preprocessed)?.into_iter().peekable();
        while let Some(token) = tokens.next() {
            match &token {
                Token::Word(..)
                    if tokens
                        .peek()
                        .is_some_and(|next| is_descriptor(&token, next)) => {}
                Token::Word(word, _) => self.add_word(word, &mut command)?,
                Token::Operator(operator, _) if is_redirection(&token) => {
                    command.has_here_document |= operator == "<<<";
                    if let Some(target) = tokens.next_if(|next| matches!(next, Token::Word(..))) {
                        self.add_substitutions(target.to_str(), &mut command)?;
                    }
                }
                Token::Operator(operator, _) => {
                    command.move_into(&mut commands);
                    command.operator = command.operator.max(ControlOperator::parse(operator));
                }
            }
        }
        command.move_into(&mut commands);
        Ok(commands)
    }

    fn add_word(
        &self,
        marked_word: &str,
        command: &mut SimpleCommand,
    ) -> Result<(), AnalysisError> {
        self.add_substitutions(marked_word, command)?;
        let mut word = ShellWord::default();
        for (text, index) in split_at_markers(marked_word) {
            word.source
                .extend([text, index.map_or("", |index| self.table.get_source(index))]);
        }
        let mut literal_text = String::new();
        self.unquote_into(marked_word, &mut word, &mut literal_text);
        // `$'...'` has escapes that are not decoded, and `eval` or `sh -c` expands an escaped `$`.
        let single_quoted = word.source.strip_circumfix('\'', '\'');
        if single_quoted.is_none_or(|content| content.contains('\'')) {
            word.may_expand |= word.source.contains(['$', '`']);
            self.add_escaped_substitutions(&literal_text, command);
        }
        command.words.push(word);
        Ok(())
    }

    /// Appends `marked_text` to the text of `word`, and all of it but the expansions to `literal_text`.
    fn unquote_into(&self, marked_text: &str, word: &mut ShellWord, literal_text: &mut String) {
        for (text, index) in split_at_markers(marked_text) {
            word.text.push_str(text);
            literal_text.push_str(text);
            let Some(index) = index else { continue };
            match &self.table.parts[index] {
                WordPart::Literal(inner) | WordPart::Quoted(inner) => {
                    self.unquote_into(inner, word, literal_text)
                }
                WordPart::ProcessSubstitution(_) => {
                    word.may_expand = true;
                    word.text.push_str(UNKNOWN_PLACEHOLDER);
                }
                _ => {
                    word.may_expand = true;
                    word.text.push_str(self.table.get_source(index));
                }
            }
        }
    }

    fn add_substitutions(
        &self,
        marked_text: &str,
        command: &mut SimpleCommand,
    ) -> Result<(), AnalysisError> {
        for index in split_at_markers(marked_text).filter_map(|(_, index)| index) {
            match &self.table.parts[index] {
                WordPart::CommandSubstitution(script) | WordPart::ProcessSubstitution(script) => {
                    // The preprocessor takes the `)` of a `case` pattern for the end of the substitution.
                    if script.matches("case ").count() > script.matches("esac").count() {
                        return Err(AnalysisError::Syntax);
                    }
                    command.substitutions.push(self.split_script(script)?);
                }
                WordPart::Quoted(inner)
                | WordPart::Computed(inner)
                | WordPart::Variable {
                    default: Some(inner),
                    ..
                } => self.add_substitutions(inner, command)?,
                WordPart::Literal(_) | WordPart::Variable { .. } => {}
            }
        }
        Ok(())
    }

    /// Adds the substitutions that a nested shell would find in `literal_text`, as in `eval "\$(make)"`.
    fn add_escaped_substitutions(&self, literal_text: &str, command: &mut SimpleCommand) {
        if count_substitutions(literal_text) == 0 {
            return;
        }
        let quoted = format!("\"{}\"", literal_text.replace('"', ""));
        for nested in split_at_depth(&quoted, self.depth + 1).unwrap_or_default() {
            command.substitutions.extend(nested.substitutions);
        }
    }
}

impl SimpleCommand {
    /// Appends this command to `commands` and resets it, unless it is empty.
    fn move_into(&mut self, commands: &mut Vec<Self>) {
        if !self.words.is_empty() || !self.substitutions.is_empty() || self.has_here_document {
            commands.push(std::mem::take(self));
        }
    }
}

fn is_redirection(token: &Token) -> bool {
    matches!(token, Token::Operator(operator, _) if operator.contains(['<', '>']))
}

/// Returns whether `word` is the file descriptor of the redirection `next`, as in `2>file`.
fn is_descriptor(word: &Token, next: &Token) -> bool {
    next.to_str().starts_with(['<', '>'])
        && word.location().end.index == next.location().start.index
        && word.to_str().bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::ControlOperator::*;
    use super::*;

    /// Formats `commands` as their words, each followed by its substitutions in brackets.
    fn format_commands(commands: &[SimpleCommand]) -> String {
        let format_command = |command: &SimpleCommand| {
            let words = command.words.iter().map(|word| word.text.clone());
            let substitutions = command
                .substitutions
                .iter()
                .map(|nested| format!("[{}]", format_commands(nested)));
            Vec::from_iter(words.chain(substitutions)).join(",")
        };
        Vec::from_iter(commands.iter().map(format_command)).join(" ")
    }

    #[test]
    fn split_command_line_finds_words_and_substitutions() {
        for (line, expected) in [
            (r#"a 'b c' "d;"e\ f # g"#, "a,b c,d;e f"),
            ("2>x a 3 >y 2>&1 <z b", "a,3,b"),
            ("a <<EOF | b\nc $(d)\nEOF\ne", "a,[d] b e"),
            ("a <<'EOF'\n$(b)\nEOF", "a"),
            ("a \"$(b `c`)\" >$(d)", "a,$(b `c`),[b,`c`,[c]],[d]"),
            ("a ${x:-$(b)} ${y:?$(c)}", "a,${x:-$(b)},${y:?$(c)},[b],[c]"),
            ("a <<'E'O\\F\nb\nEOF\nc", "a c"),
            ("a <(b; c)", "a,$_,[b c]"),
            (r#"eval "\$(a)" '$(b)'"#, "eval,$(a),$(b),[a]"),
            ("(# it's\na\n#'\n)", "a"),
        ] {
            assert_eq!(
                format_commands(&split_command_line(line).unwrap()),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn split_command_line_records_the_preceding_operator() {
        let commands = split_command_line("a; b |\n c &&\n d || e & f && (g); h").unwrap();
        let actual = Vec::from_iter(commands.iter().map(|command| command.operator));
        assert_eq!(
            actual,
            [
                Sequence, Sequence, Pipe, And, Or, Sequence, Grouping, Grouping
            ]
        );
    }

    #[test]
    fn split_command_line_keeps_sources_and_detects_expansions() {
        for (source, may_expand) in [
            (r#"a"b"\;"#, false),
            ("'$a'", false),
            ("\"$a\"/b", true),
            (r"$'\x61'", true),
            ("<(a)", true),
            ("((a + 1))", true),
        ] {
            let word = &split_command_line(source).unwrap()[0].words[0];
            assert_eq!((&*word.source, word.may_expand), (source, may_expand));
        }
    }

    #[test]
    fn split_command_line_rejects_unclosed_and_oversized_input() {
        for (line, expected) in [
            ("a 'b".to_owned(), AnalysisError::Syntax),
            ("a <<EOF\nb".to_owned(), AnalysisError::Syntax),
            ("a <<EOF".to_owned(), AnalysisError::Syntax),
            ("a \\".to_owned(), AnalysisError::Syntax),
            (
                "a $(case b in c) d;; esac)".to_owned(),
                AnalysisError::Syntax,
            ),
            ("$(".repeat(100), AnalysisError::TooDeep),
            ("a".repeat(MAX_LINE_BYTES + 1), AnalysisError::TooLarge),
        ] {
            assert_eq!(split_command_line(&line).unwrap_err(), expected);
        }
    }
}
