//! The real `teto-config` binary, used as an operator and a client would use it.

#![cfg(unix)]

mod check;
mod editing;
mod folder;
mod listeners;
mod rig;
mod throttles;
