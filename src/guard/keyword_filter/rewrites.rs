//! The regular expressions and replacements that preprocess the input of a keyword filter check.

pub type RegexRewrites = &'static [(&'static str, &'static str)];

/// Rewrites that put one command on each line and remove text that only mentions a command. Each runs in
/// linear time.
pub const COMMAND_REWRITES: RegexRewrites = &[
    // Remove a here-document that is written to a file or used as a message.
    (
        r#"(\b(?:cat|tee|python3?|node|commit|gh)\b[^\n<]{0,200})<<-?[ \t]*['"]?(\w+)['"]?([^\n|]{0,200})(?=\n)[\s\S]*?(?:\n[ \t]*\2\b|$)"#,
        r"\1\3",
    ),
    // Remove comments, and quoted text with a space unless it is passed to a shell or a database client.
    (
        r#"((?:\b(?:echo|printf)\b[^\n|]{0,200}\|[^\n|]{0,80})?(?<![\w./-])(?:(?:ba|z|s)?sh|eval|\w*[sc]ql\w*|mariadb|mongo\w*|duckdb|clickhouse|cypher-shell|bq|wrangler|turso|runner|shell|tinker)\b[^\n]*|"[^"\s]*"|'[^'\s]*')|"[^"]*"|'[^']*'|(?<!\S)#[^\n]*"#,
        r"\1",
    ),
    (r"\$\{?HOME\b\}?", "~"),
    (r#"(--\w+=| -e)["']"#, r"\1 "),
    // After a `cd` out of the project, keep the next command on the same line as the directory.
    (r"\b(?:cd|pushd) (~|/|\.\.)/? ?(?:&&|;)", r"\1 "),
    (
        r#"["']|\\\n|\d?>+ ?/dev/null|\d>&\d|(?<!\S)(?:/usr|/usr/local|\.|\./node_modules|node_modules|vendor)?/?\.?s?bin/|(?<!\S)\./(?=[a-z.]+\s)"#,
        "",
    ),
    // Remove deletions in a build directory, and paths that are only excluded or used for authentication.
    (
        r"\bcd (?:build|dist|out|target|/tmp/|\$te?mp)[^\s;&]* ?&& ?rm [^\n;&~/]*",
        "",
    ),
    (
        r"(?:--exclude|--env-file|--glob|-path)[= ]\S+|\b(ssh|scp) -i \S+",
        r"\1",
    ),
    (r"&&|\|\||;", r"\n"),
    (
        r"(?<![^\n])[^\n]*(?:--help|--dry-?run|--cached|chmod [467]00 |\.(?:git|docker)ignore *(?![^\n])|\b(?:which|man|command -v) )[^\n]*",
        "",
    ),
    (r"[()`|<]|\$\(", " "),
    (r"(>+)", r" \1 "),
];
/// Rewrites that wrap each word in slashes, so that `*/name/*` matches at any depth, and add the word's last
/// path component with a `:` prefix.
pub const PATH_REWRITES: RegexRewrites = &[
    (r"[=@:]|(?<=\w)\*", " "),
    (r"\\", "/"),
    (r"(?<![^/\s])([^/\s]+)(?!\S)", r"\1 :\1"),
    (r"(?<!\S)([^\s:-]\S*)", r"/\1/"),
];
pub const WORD_REWRITES: RegexRewrites = &[(r"\\[nrt]|[^\w./-]", " ")];
