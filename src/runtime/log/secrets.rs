//! Masks common password and token formats in the run log. The Python fallback uses the same patterns.

use std::sync::OnceLock;

use regress::Regex;

/// The length from which a word of letters and digits counts as a token.
const MIN_TOKEN_LENGTH: usize = 20;

/// One form of a secret. The capture group of `pattern` is the text before the secret, which is kept.
struct SecretFormat {
    /// The pattern is tried on a text that has one of these lowercase words or, if there are none, a long word.
    /// Compiling all patterns would cost more than the rest of a hook call.
    keywords: &'static [&'static str],
    pattern: &'static str,
}

/// Expands to the pattern of the end of a name that denotes a secret, such as `API_KEY` but not `KeyError`.
macro_rules! secret_name {
    () => {
        concat!(
            r"(?:(?:secret|token|passw(?:or)?d|passphrase|credential|cookie|authorization)(?![a-z]*error)\w{0,20}",
            r"|(?:pass|pwd?|keys?|auth)(?:[_\d]\w{0,20})?)"
        )
    };
}

/// Expands to the pattern of a quoted string or a shell word.
macro_rules! secret_value {
    () => {
        r#"(?:"(?:\\.|[^"\\])*"?|'[^']*'?|(?:\\.|[^\s"';|&])+)"#
    };
}

const NAME_KEYWORDS: &[&str] = &[
    "secret",
    "token",
    "pass",
    "credential",
    "cookie",
    "auth",
    "pw",
    "key",
];

const USER_OPTION_KEYWORDS: &[&str] = &["curl", "http", "-user", " -u", " -a"];

const SECRET_FORMATS: [SecretFormat; 12] = [
    SecretFormat {
        keywords: &["private key-----"],
        pattern: r"(private key-----\s+)[^-]+",
    },
    SecretFormat {
        keywords: &["://"],
        pattern: r"(://[^\s:/@]{0,80}:)(?!\d+/)\S{1,300}(?=@)",
    },
    // The quotes enclose the name too, as in `-e 'PASSWORD=a b'`.
    SecretFormat {
        keywords: NAME_KEYWORDS,
        pattern: concat!(r#"((?<![^\s=])["']\w{0,40}"#, secret_name!(), r#"=)[^"']+"#),
    },
    SecretFormat {
        keywords: NAME_KEYWORDS,
        pattern: concat!(
            "(",
            secret_name!(),
            r#"["']?[ \t]{0,8}(?:=>?|:=?)[ \t]{0,8}(?:(?:bearer|basic|token) )?"#,
            r"|(?:(?<!\S)--?|\bset +)[\w/:.-]{0,60}(?:secret|token|pass(?:wd|word|phrase)?|key|auth) +(?!-))",
            secret_value!()
        ),
    },
    SecretFormat {
        keywords: &["bearer ", "identified by ", "password '"],
        pattern: concat!(
            r"(\bbearer |\bidentified by |\bpassword (?='))",
            secret_value!()
        ),
    },
    SecretFormat {
        keywords: USER_OPTION_KEYWORDS,
        pattern: r#"((?<!\S)(?:-[a-z]{0,5}u|-a|--(?:proxy-)?user)[ =]?["'][^\s:"']{0,80}:)[^"']+"#,
    },
    SecretFormat {
        keywords: USER_OPTION_KEYWORDS,
        pattern: concat!(
            r#"((?<!\S)(?:-[a-z]{0,5}u|-a|--(?:proxy-)?user)[ =]?[^\s:"']{0,80}:)(?!//)"#,
            secret_value!()
        ),
    },
    // The programs that take a password after a short option.
    SecretFormat {
        keywords: &[
            "mysql",
            "mariadb",
            "mongo",
            "sshpass",
            "login",
            "sqlcmd",
            "mosquitto",
            "ipmitool",
            "zip",
            "7z",
            "-cli",
            "ldap",
            "security",
            "openssl",
            "gh secret",
        ],
        pattern: concat!(
            r"(\b(?:(?:mysql|mariadb|mongo|sshpass|login|sqlcmd|mosquitto|ipmitool|(?:un)?zip|7z)\w*\b[^\n;|&]{0,200}? -p",
            r"|(?:redis|valkey|keydb)-cli\b[^\n;|&]{0,200}? (?:-a|auth(?: \S+(?= [^\s;|&]))?(?= ))",
            r"|(?:ldap\w+|security)\b[^\n;|&]{0,200}? -w|openssl\b[^\n;|&]{0,200}? -k(?= )",
            r"|gh secret\b[^\n;|&]{0,200}? (?:-b|--body))[ =]?)",
            secret_value!()
        ),
    },
    SecretFormat {
        keywords: &["htpasswd"],
        pattern: concat!(
            r"(\bhtpasswd +-\w*b\w* +(?:[^\s;|&]+ +){1,3})",
            secret_value!()
        ),
    },
    // A password that is piped to its reader.
    SecretFormat {
        keywords: &["sudo -s", "-stdin", "passwd", "login"],
        pattern: r"(\b(?:echo|printf) +)[^|;\n]{0,200}[^|;\s](?= *\|[^|;\n]{0,200}?(?:sudo -s|-stdin|passwd|login))",
    },
    SecretFormat {
        keywords: &[
            "sk-",
            "sk_",
            "ghp_",
            "gho_",
            "ghs_",
            "ghu_",
            "github_pat_",
            "glpat-",
            "xox",
            "akia",
            "eyj",
        ],
        pattern: r"()\b(?:sk-|sk_(?:live|test)_|gh[opsu]_|github_pat_|glpat-|xox[a-z]-|akia|eyj)[\w.-]{8,}",
    },
    SecretFormat {
        keywords: &[],
        pattern: r"()(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20}[\w+=-]*",
    },
];

impl SecretFormat {
    fn may_match(&self, lowercase_text: &str) -> bool {
        if self.keywords.is_empty() {
            let mut words = lowercase_text.split(|c: char| !c.is_ascii_alphanumeric());
            return words.any(|word| word.len() >= MIN_TOKEN_LENGTH);
        }
        let mut keywords = self.keywords.iter();
        keywords.any(|keyword| lowercase_text.contains(keyword))
    }
}

/// Returns the case-insensitive patterns in the order in which they are applied.
pub(crate) fn list_secret_patterns() -> [&'static str; SECRET_FORMATS.len()] {
    SECRET_FORMATS.map(|format| format.pattern)
}

/// Replaces each likely secret in `text` with `***`.
pub(crate) fn mask_secrets(text: &str) -> String {
    static REGEXES: [OnceLock<Regex>; SECRET_FORMATS.len()] =
        [const { OnceLock::new() }; SECRET_FORMATS.len()];
    let lowercase_text = text.to_ascii_lowercase();
    let mut masked_text = text.to_owned();
    for (format, regex) in SECRET_FORMATS.iter().zip(&REGEXES) {
        if format.may_match(&lowercase_text) {
            let compile = || Regex::with_flags(format.pattern, "i").expect("a valid pattern");
            masked_text = regex
                .get_or_init(compile)
                .replace_all(&masked_text, "$1***");
        }
    }
    masked_text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mask_secrets_replaces_only_the_secret() {
        for (text, expected) in [
            ("API_KEY=example make", "API_KEY=*** make"),
            ("PASSWORD=P@x make", "PASSWORD=*** make"),
            (r"DB_PW=a\ b make", "DB_PW=*** make"),
            ("run -e 'PASSWORD=a; b' db", "run -e 'PASSWORD=***' db"),
            ("$env:TOKEN  =  'a b'", "$env:TOKEN  =  ***"),
            (r#"{"password": "two \" words"}"#, r#"{"password": ***}"#),
            ("Authorization: Bearer example", "Authorization: Bearer ***"),
            ("deploy --api-token example -v", "deploy --api-token *** -v"),
            ("keytool -storepass example", "keytool -storepass ***"),
            (
                "aws configure set aws_secret_access_key a/b",
                "aws configure set aws_secret_access_key ***",
            ),
            ("https://me:P@x@host/a", "https://me:***@host/a"),
            ("redis://:example@host", "redis://:***@host"),
            ("curl -u me:example host", "curl -u me:*** host"),
            ("curl -ume:P@x host", "curl -ume:*** host"),
            ("curl -su 'me:a b' host", "curl -su 'me:***' host"),
            ("curl --user=me:example host", "curl --user=me:*** host"),
            ("http -a me:example host", "http -a me:*** host"),
            ("mysql -h db -pexample", "mysql -h db -p***"),
            ("mongosh -u me -p example", "mongosh -u me -p ***"),
            (
                "redis-cli -h db -a example FLUSHALL",
                "redis-cli -h db -a *** FLUSHALL",
            ),
            ("redis-cli AUTH me example", "redis-cli AUTH me ***"),
            ("ldapdelete -w example cn=a", "ldapdelete -w *** cn=a"),
            ("gh secret set A -b example", "gh secret set A -b ***"),
            ("htpasswd -bc users me example", "htpasswd -bc users me ***"),
            (
                "ALTER USER a PASSWORD 'example'",
                "ALTER USER a PASSWORD ***",
            ),
            ("echo example | sudo -S ls", "echo *** | sudo -S ls"),
            (
                "A PRIVATE KEY-----\nab/c\n-----END",
                "A PRIVATE KEY-----\n***-----END",
            ),
            ("echo ghp_exampleexample", "echo ***"),
            ("echo a1b2c3d4e5f6g7h8i9j0", "echo ***"),
        ] {
            assert_eq!(mask_secrets(text), expected);
        }
    }

    #[test]
    fn mask_secrets_keeps_ordinary_text() {
        for text in [
            "mkdir -p build",
            "https://host:8080/a@b",
            "cat internationalizations.md",
            "git show 4bcdabb",
            "git push -u origin main:main",
            "KeyError: 'tool_input'",
            "TokenError: EOF in statement",
            "AuthenticationError: expired",
            "KeyboardInterrupt: stopped",
            "passed: 3, author: me",
            "login --token --verbose",
        ] {
            assert_eq!(mask_secrets(text), text);
        }
    }
}
