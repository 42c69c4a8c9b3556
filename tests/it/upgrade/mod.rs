//! Tests that what earlier versions stored opens without loss, and that one apply upgrades it.

#[cfg(unix)]
mod fixture;
mod format_1;
#[cfg(unix)]
mod format_2;
#[cfg(unix)]
mod format_3;
#[cfg(unix)]
mod local_state;
#[cfg(unix)]
mod team;
