//! The plugin for an agent that has no command hooks.

use super::Drift;
use super::native::Edited;
use super::record::Made;
use crate::agents::{Agent, Launch};
use crate::edit::{Format, Patch};
use crate::runtime::table::Table;
use crate::store::Files;
use crate::{Problem, Result, routes};

const TEMPLATE: &str = include_str!("../../assets/runtime/plugin.ts");
const ROUTES_START: &str = "const ROUTES: Routes = {";
/// Only specify's plugin has this line.
const SPECIFYS_SIGN: &str = "function resolveDispatcher(";

fn render(agent: &Agent, table: &Table) -> String {
    let mut lines = format!("{ROUTES_START}\n");
    for (&event, route) in &table.routes {
        let names = Launch::names(route.handlers.iter().map(|row| row.id.as_str()));
        let entry = (agent.entry)(&Launch {
            agent,
            event,
            native_event: "",
            names: &names,
            seconds: route.timeout,
            subfolder: "",
            guests: &[],
        });
        lines.push_str(&format!("  {event}: {entry},\n"));
    }
    TEMPLATE.replacen(ROUTES_START, &lines, 1)
}

pub(super) fn edit(
    files: &Files,
    agent: &Agent,
    table: Option<&Table>,
    recorded: Option<&Made>,
) -> Result<Edited> {
    let content = files.read(agent.file)?;
    let old = content
        .as_ref()
        .map(|content| content.text(agent.file))
        .transpose()?;
    let is_same = |text: &str| {
        old.is_some_and(|old| {
            old.trim_start_matches(crate::text::BOM)
                .lines()
                .eq(text.lines())
        })
    };
    let is_ours = old.is_some_and(|old| old.contains(TEMPLATE.lines().next().unwrap_or_default()));
    let is_specifys = !is_ours && old.is_some_and(|old| old.contains(SPECIFYS_SIGN));
    let wanted = table
        .filter(|table| !table.routes.is_empty())
        .map(|table| render(agent, table));
    if old.is_some() && !is_ours && !is_specifys {
        let problem = Problem::in_file(agent.file, "was written by neither hookboard nor specify")
            .hint("give your plugin another name");
        return if wanted.is_some() {
            Err(problem)
        } else {
            Ok(Edited {
                text: old.map(str::to_owned),
                made: None,
                drift: None,
            })
        };
    }
    if wanted.as_deref().is_some_and(is_same) {
        let made = recorded.cloned().unwrap_or_else(|| Made::whole(agent.file));
        return Ok(Edited {
            text: old.map(str::to_owned),
            made: Some(made),
            drift: None,
        });
    }
    let is_edited = || {
        is_ours
            && routes::stored_table(files, agent)
                .is_some_and(|stored| !is_same(&render(agent, &stored)))
    };
    let drift = if is_specifys {
        Some(Drift::WrittenBySpecify)
    } else {
        is_edited().then_some(Drift::EditedByHand)
    };
    let made = match old {
        None => Made::fresh(files, agent.file),
        Some(_) => recorded.cloned().unwrap_or_else(|| Made::whole(agent.file)),
    };
    Ok(Edited {
        made: wanted.is_some().then_some(made),
        text: wanted,
        drift,
    })
}

/// Takes specify's reference to the plugin out of the agent's config. The plugin loads without it, and once the
/// plugin is gone the reference would dangle.
pub(super) fn unlist(files: &mut Files, agent: &Agent, config: &str) -> Result<()> {
    let reference = format!("./{}", agent.file);
    if !files
        .read(config)?
        .is_some_and(|content| String::from_utf8_lossy(&content.bytes).contains(&reference))
    {
        return Ok(());
    }
    let document = files.parse(config, Format::Json)?;
    let root = &document.root;
    let Some(list) = root.get("plugin") else {
        return Ok(());
    };
    let mut patch = Patch::new(&document);
    for (index, _) in list
        .elements()
        .enumerate()
        .filter(|(_, listed)| listed.as_str() == Some(&reference))
    {
        patch.remove(list, index);
    }
    if !patch.is_empty() && patch.leaves_empty(list) {
        patch.remove_key(root, "plugin");
    }
    if patch.leaves_empty(root) && !document.has_comments() {
        files.unlink(config);
    } else {
        files.write(config, &patch.render()?);
    }
    Ok(())
}
