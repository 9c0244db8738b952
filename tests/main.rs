//! Tests through HTTP and the command line, on real Postgres, Redis and models.

#![expect(
    clippy::panic,
    clippy::unwrap_used,
    clippy::print_stderr,
    reason = "helpers behave as tests do"
)]

mod access;
mod alignment;
mod backbones;
mod backups;
mod bad_input;
mod browsing;
mod cli;
mod complaints;
mod consistency;
mod contract;
mod decisions;
mod device;
mod dialects;
mod doctor;
mod downloads;
mod environments;
mod episodes;
mod erasure;
mod eval;
mod faults;
mod feedback;
mod files;
mod identity;
mod inline;
mod lifecycle;
mod migrations;
mod probes;
mod promotion;
mod quotas;
mod replays;
mod row_security;
mod sdks;
mod separate_services;
mod sessions;
mod settings;
mod support;
mod telemetry;
mod tokens;
mod training;
mod workers;
mod writing;
