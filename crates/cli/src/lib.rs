//! The `envyard` command, as a library so that a wheel can offer it too.

mod arguments;
mod bench;
mod outputs;
mod pictures;
mod run;
mod signals;
mod timings;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use clap::Parser;
use envyard::{CallerContext, Config, Crash, Registry, Result, VecEnv, error};

use arguments::{Cli, Command, EnvArguments};

/// What every subcommand builds its envs with.
struct Maker<'a> {
    registry: &'a Registry,
    context: CallerContext,
}

impl Maker<'_> {
    /// With `--json`, stdout must hold our one object and nothing that an env prints.
    fn context(&self, arguments: &EnvArguments) -> CallerContext {
        CallerContext { print_to_stderr: arguments.json, ..self.context.clone() }
    }

    /// Builds the envs, hands them to `work`, and closes them whatever happens, Ctrl-C included.
    fn with_envs<T>(
        &self,
        config: &Config,
        arguments: &EnvArguments,
        work: impl FnOnce(&mut VecEnv) -> Result<T>,
    ) -> Result<T> {
        signals::catch_requests_to_stop();
        let context =
            CallerContext { interrupt: Some(Arc::new(|_| signals::is_pending())), ..self.context(arguments) };
        let mut envs = self.registry.make_embedded(config, &context)?;
        let done = work(&mut envs);
        if signals::take_pending() {
            print_to_stderr(format_args!("closing the envs; a second Ctrl-C stops at once"));
        }
        let closed = envs.close();
        done.and_then(|value| closed.map(|()| value))
    }
}

/// `eprintln!` would panic if the reader has left or the disk is full.
fn print_to_stderr(line: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The id of the env that a command line is about, unless it names none or is not valid.
pub fn env_of(words: impl IntoIterator<Item = OsString>) -> Option<String> {
    let arguments = match Cli::try_parse_from(words).ok()?.command {
        Command::Run(arguments) => arguments.env,
        Command::Bench(arguments) => arguments.env,
        Command::Check(arguments) => arguments,
        Command::List { .. } | Command::Replay { .. } => return None,
    };
    // A pipe can be read only once.
    let file = arguments.config.filter(|path| path.is_file());
    arguments.id.or_else(|| Some(Config::from_file(file?).ok()?.env))
}

/// Runs the command line, whose first word is the program's name, and returns the exit code.
///
/// It takes over the process's signals. After Ctrl-C it closes the envs, and then ends the process by that signal.
pub fn main(words: impl IntoIterator<Item = OsString>, registry: &Registry, context: CallerContext) -> u8 {
    signals::survive_file_size_limit();
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let maker = Maker { registry, context };
    let finished = match cli.command {
        Command::Run(arguments) => run::run(&arguments, &maker).map(|text| (text, 0)),
        Command::Bench(arguments) => bench::bench(&arguments, &maker).map(|text| (text, 0)),
        Command::Check(arguments) => check(&arguments, &maker),
        Command::Replay { file, pdb, python } => replay(&file, python.as_deref(), pdb),
        Command::List { json: true } => {
            Ok((serde_json::json!({ "envs": registry.ids().collect::<Vec<_>>() }).to_string(), 0))
        }
        Command::List { json: false } => Ok((registry.ids().collect::<Vec<_>>().join("\n"), 0)),
    };
    let printed = finished.and_then(|(text, code)| match writeln!(io::stdout(), "{text}") {
        // A reader such as `head` may leave early.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(error!(System, "cannot print: {cause}"))
        }
        _ => Ok(code),
    });
    let code = printed.inspect_err(|error| print_to_stderr(format_args!("error: {error}"))).unwrap_or(1);
    signals::pass_on();
    code
}

fn replay(file: &Path, python: Option<&Path>, pdb: bool) -> Result<(String, u8)> {
    // Ctrl-C is for the debugger, or for the env that hangs.
    signals::catch_requests_to_stop();
    let status = Crash::replay(file, python, pdb)?;
    let text = if status.success() { "the env has not failed" } else { "the replay has ended in a failure" };
    Ok((format!("{text} ({status})"), u8::from(!status.success())))
}

fn check(arguments: &EnvArguments, maker: &Maker) -> Result<(String, u8)> {
    let config = arguments.config()?;
    let report = maker.registry.check_embedded(&config, &maker.context(arguments))?;
    let json =
        serde_json::json!({ "env": config.env, "passed": report.passed(), "findings": report.findings });
    Ok((if arguments.json { json.to_string() } else { report.to_string() }, u8::from(!report.passed())))
}
