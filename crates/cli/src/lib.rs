//! The `envyard` command, as a library so that a wheel can offer it too.

mod arguments;
mod bench;
mod pictures;
mod run;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;
use envyard::{CallerContext, Config, Registry, Result, VecEnv};

use arguments::{Cli, Command, EnvArguments};

/// What every subcommand builds its envs with.
struct Maker<'a> {
    registry: &'a Registry,
    embedding: CallerContext,
}

impl Maker<'_> {
    /// With `--json`, stdout must hold our one object and nothing that an env prints.
    fn embedding(&self, arguments: &EnvArguments) -> CallerContext {
        CallerContext { print_to_stderr: arguments.json, ..self.embedding.clone() }
    }

    fn make(&self, config: &Config, arguments: &EnvArguments) -> Result<VecEnv> {
        self.registry.make_embedded(config, &self.embedding(arguments))
    }
}

/// The id of the env that a command line is about, unless it names none or is not valid.
pub fn env_of(words: impl IntoIterator<Item = OsString>) -> Option<String> {
    let arguments = match Cli::try_parse_from(words).ok()?.command {
        Command::Run(arguments) => arguments.env,
        Command::Bench(arguments) => arguments.env,
        Command::Check(arguments) => arguments,
        Command::List { .. } => return None,
    };
    // A pipe can be read only once.
    let file = arguments.config.filter(|path| path.is_file());
    arguments.id.or_else(|| Some(Config::from_file(file?).ok()?.env))
}

/// Runs the command line, whose first word is the program's name, and returns the exit code.
pub fn main(words: impl IntoIterator<Item = OsString>, registry: &Registry, embedding: CallerContext) -> u8 {
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let maker = Maker { registry, embedding };
    let finished = match cli.command {
        Command::Run(arguments) => run::run(&arguments, &maker).map(|text| (text, 0)),
        Command::Bench(arguments) => bench::bench(&arguments, &maker).map(|text| (text, 0)),
        Command::Check(arguments) => check(&arguments, &maker),
        Command::List { json: true } => {
            Ok((serde_json::json!({ "envs": registry.ids().collect::<Vec<_>>() }).to_string(), 0))
        }
        Command::List { json: false } => Ok((registry.ids().collect::<Vec<_>>().join("\n"), 0)),
    };
    match finished.map(|(text, code)| (writeln!(io::stdout(), "{text}"), code)) {
        // A reader such as `head` may leave early.
        Ok((Err(error), _)) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: cannot print: {error}")
        }
        Ok((_, code)) => return code,
        Err(error) => eprintln!("error: {error}"),
    }
    1
}

fn check(arguments: &EnvArguments, maker: &Maker) -> Result<(String, u8)> {
    let config = arguments.config()?;
    let report = maker.registry.check_embedded(&config, &maker.embedding(arguments))?;
    let json =
        serde_json::json!({ "env": config.env, "passed": report.passed(), "findings": report.findings });
    Ok((if arguments.json { json.to_string() } else { report.to_string() }, u8::from(!report.passed())))
}
