//! Manages the lifecycle hooks of coding agents. This library never prints.
//!
//! The modules are layers, and each imports only those listed before it:
//!
//! | Layer | Purpose |
//! |---|---|
//! | [`base`] | Errors, text, limits, paths, hashes and git discovery |
//! | [`edit`] | Lossless editing of JSON, TOML and YAML |
//! | [`protocol`] | Events, scopes, actions, dialects, matchers, route tables and hook results |
//! | [`agents`] | One spec for each agent; no other layer names an agent |
//! | [`shell`] | Shell parsing, and a command's effects on files |
//! | [`guard`] | The built-in guards and their policies |
//! | [`runtime`] | The runner, which handles a hook call |
//! | [`model`] | Hooks, groups and overrides |
//! | [`store`] | Snapshots of files, the lock, the journal and transactions |
//! | [`sources`] | Reads declarations into the model, and writes them back |
//! | [`packages`] | Fetches and installs extensions and plugins |
//! | [`routes`] | Computes which hooks run on which agents |
//! | [`staging`] | Staged changes and the rules of toggling |
//! | [`plan`] | The desired content of each file, its diff, and undo |
//! | [`apply`] | Writes a plan |
//! | [`inspect`] | Diagnostics, reviews, trials and log queries |

pub mod agents;
pub mod apply;
pub mod base;
pub mod edit;
pub mod guard;
pub mod inspect;
pub mod model;
pub mod packages;
pub mod plan;
pub mod protocol;
pub mod routes;
pub mod runtime;
pub mod shell;
pub mod sources;
pub mod staging;
pub mod store;
