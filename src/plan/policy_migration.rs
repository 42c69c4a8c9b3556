//! Rewrites the guards' policy files that are in the line format of earlier versions as YAML.

use crate::guard;
use crate::protocol::Action;
use crate::protocol::route_table::RouteTable;
use crate::routes::guard::read_policy;
use crate::store::Snapshot;

/// Stages the migrated policy file of each guard in `tables`.
pub(super) fn stage_migrated_policies(snapshot: &mut Snapshot, tables: &[RouteTable]) {
    let routes = tables.iter().flat_map(|table| table.routes.values());
    let mut builtins = Vec::new();
    for hook in routes.flat_map(|route| &route.hooks) {
        if let Some(Action::Guard(builtin)) = &hook.action
            && !builtins.contains(&builtin)
        {
            builtins.push(builtin);
        }
    }
    for builtin in builtins {
        let read_file = |file: &str| read_policy(snapshot, file);
        if let Some((file, text)) = guard::migrate_policy_file(builtin, &read_file) {
            snapshot.stage_text(&file, &text);
        }
    }
}
