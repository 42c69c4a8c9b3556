//! Finds the parts of a YAML scalar's source text that are missing from its value.

use super::{Document, Node};

impl Document {
    /// Returns the source text of `node`, without its tag and anchor.
    pub fn get_source(&self, node: &Node) -> &str {
        &self.text()[node.span()]
    }

    /// Returns the tags and anchors of the scalar `node`, such as the `!` in `! grep`.
    pub fn list_properties(&self, node: &Node) -> Vec<&str> {
        let is_property = |token: &&str| token.starts_with(['!', '&']);
        let (before, after) = self.text().split_at(node.start_offset());
        if node.span().is_empty() {
            // An omitted value is located before its properties.
            let rest = after.trim_start_matches([' ', '\t', ',']);
            let tokens = rest.split([' ', '\t', '\r', '\n', ',', ']', '}']);
            return tokens.take_while(is_property).collect();
        }
        let tokens = before.rsplit_terminator([' ', '\t']);
        let mut properties = Vec::new();
        for token in tokens.filter(|token| !token.is_empty()) {
            let last_part = token.rsplit(['[', ',', '\n']).next().unwrap_or(token);
            properties.extend(Some(last_part).filter(is_property));
            if last_part.len() < token.len() || !is_property(&token) {
                break;
            }
        }
        properties
    }

    /// Returns the comment that ends the unquoted scalar `node`, with its `#`.
    pub fn find_terminating_comment(&self, node: &Node) -> Option<&str> {
        let is_plain = !self
            .get_source(node)
            .starts_with(['"', '\'', '|', '>', '*']);
        let rest = self.text()[node.span().end..].trim_start_matches([' ', '\t']);
        (is_plain && rest.starts_with('#')).then(|| rest.lines().next())?
    }
}
