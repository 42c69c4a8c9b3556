//! Parses preprocessed shell text with brush-parser, after checking that it is within the parser's limits.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token};

use super::preprocess::EMPTY_MARKER;
use super::{AnalysisError, MAX_NESTING_DEPTH};

/// This limit excludes quoted text and here-documents, which are much cheaper to process.
const MAX_PREPROCESSED_BYTES: usize = 512 << 10;
/// The number of nesting levels that a `case` counts as, because the parser may parse its body twice.
const CASE_DEPTH_COST: usize = 6;
/// The parser panics on a file descriptor that overflows.
const MAX_DESCRIPTOR_DIGITS: usize = 9;

pub fn parse_program(preprocessed: &str) -> Result<Program, AnalysisError> {
    if preprocessed.len() > MAX_PREPROCESSED_BYTES {
        return Err(AnalysisError::TooLarge);
    }
    let tokens = simplify_tokens(tokenize(preprocessed)?);
    check_nesting(&tokens)?;
    brush_parser::parse_tokens(&tokens, &build_parser_options()).map_err(|_| AnalysisError::Syntax)
}

pub fn tokenize(preprocessed: &str) -> Result<Vec<Token>, AnalysisError> {
    let options = build_parser_options().tokenizer_options();
    brush_parser::uncached_tokenize_str(preprocessed, &options).map_err(|_| AnalysisError::Syntax)
}

fn build_parser_options() -> ParserOptions {
    ParserOptions {
        tilde_expansion_at_word_start: false,
        ..ParserOptions::default()
    }
}

fn is_command_start(previous: Option<&Token>) -> bool {
    match previous {
        None => true,
        Some(Token::Operator(operator, _)) => !operator.contains(['<', '>']),
        Some(Token::Word(word, _)) => {
            matches!(
                word.as_str(),
                "!" | "{" | "}" | "]]" | "-p" | "time" | "coproc"
            ) || matches!(
                word.as_str(),
                "if" | "then" | "elif" | "else" | "fi" | "while" | "until" | "do" | "done" | "esac"
            )
        }
    }
}

/// Converts `[[ … ]]` to a plain `test`, and rewrites tokens that the parser would misparse.
fn simplify_tokens(tokens: Vec<Token>) -> Vec<Token> {
    let mut simplified_tokens: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut is_in_test = false;
    for token in tokens {
        match token {
            Token::Word(word, location) if word == "[[" => {
                is_in_test |= is_command_start(simplified_tokens.last());
                simplified_tokens.push(Token::Word("test".to_owned(), location));
            }
            Token::Word(word, _) if word == "]]" => is_in_test = false,
            Token::Operator(..) if is_in_test => {}
            Token::Word(word, location)
                if word.len() > MAX_DESCRIPTOR_DIGITS
                    && word.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                simplified_tokens.push(Token::Word(word + EMPTY_MARKER, location));
            }
            // Preprocessing has extracted arithmetic, so `( (` can only be two subshells.
            Token::Operator(operator, location)
                if operator == "("
                    && simplified_tokens
                        .last()
                        .is_some_and(|last| last.to_str() == "(") =>
            {
                simplified_tokens.push(Token::Operator("\n".to_owned(), location.clone()));
                simplified_tokens.push(Token::Operator(operator, location));
            }
            token => simplified_tokens.push(token),
        }
    }
    simplified_tokens
}

/// Fails if `tokens` nest too deeply for the recursive parser. An ambiguous token counts as a level, because
/// overcounting only denies a command.
fn check_nesting(tokens: &[Token]) -> Result<(), AnalysisError> {
    let mut open_constructs: Vec<(&str, usize)> = Vec::new();
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        let word = token.to_str();
        let previous = tokens[..index].last();
        let starts_command = is_command_start(previous);
        let follows_function = index > 1 && tokens[index - 2].to_str() == "function";
        let opened_construct = match word {
            "(" => Some((")", 1)),
            _ if !starts_command && !follows_function => None,
            "{" => Some(("}", 1)),
            "if" => Some(("fi", 1)),
            "for" | "while" | "until" => Some(("done", 1)),
            "case" => Some(("esac", CASE_DEPTH_COST)),
            "coproc" => Some(("", 1)),
            _ => None,
        };
        let ends_command = matches!(previous, Some(Token::Operator(..)));
        if let Some(construct) = opened_construct {
            depth += construct.1;
            open_constructs.push(construct);
        } else if let Some(&(closing_token, cost)) = open_constructs.last()
            && word == closing_token
            && (word == ")" || ends_command)
        {
            depth -= cost;
            open_constructs.pop();
        }
        // The parser also recurses into anything that might be an array index.
        if depth > MAX_NESTING_DEPTH || word.matches(['[', '(']).count() > MAX_NESTING_DEPTH {
            return Err(AnalysisError::TooDeep);
        }
    }
    Ok(())
}
