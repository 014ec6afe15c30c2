//! The `envyard` command.

use std::process::ExitCode;

use envyard::{CallerContext, Registry};

fn main() -> ExitCode {
    env_logger::init_from_env(env_logger::Env::new().default_filter_or("warn"));
    envyard_cli::main(std::env::args_os(), Registry::standard(), CallerContext::default()).into()
}
