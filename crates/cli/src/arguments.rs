//! What the command line accepts.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use envyard::{Backend, Config, PlainValue, Result, Value};

/// Runs reinforcement-learning environments, many at a time.
#[derive(Parser)]
#[command(name = "envyard", bin_name = "envyard", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Plays a random policy and reports its episodes.
    Run(RunArguments),
    /// Lists the native envs. Any other id runs in Python.
    List {
        /// Prints one JSON object.
        #[arg(long)]
        json: bool,
    },
    /// Tries an env for the faults that spoil training, and says how to mend them.
    Check(EnvArguments),
    /// Times steps, with random actions prepared beforehand, and says where the time goes.
    Bench(BenchArguments),
    /// Takes one env to the failure that `error.save` has written to a file. This runs the file's pickles.
    Replay {
        /// The file.
        file: PathBuf,
        /// Opens Python's debugger where the env raises.
        #[arg(long)]
        pdb: bool,
        /// The interpreter, or its venv [default: the one that the env failed in].
        #[arg(long, value_name = "PATH")]
        python: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct EnvArguments {
    /// The env's id, such as CartPole-v1 or my_module:MyEnv-v0.
    #[arg(required_unless_present = "config")]
    pub id: Option<String>,
    /// A TOML file with the env, its options and its filters. The other arguments override it.
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
    /// How many envs [default: 1].
    #[arg(long, value_name = "N")]
    pub envs: Option<usize>,
    /// auto, native or python [default: auto].
    #[arg(long, value_name = "B")]
    pub backend: Option<Backend>,
    /// The interpreter for Python envs, or its venv.
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// Threads or processes [default: the usable cores].
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,
    /// An option such as timeout=5, or an argument of the env. VALUE is JSON, True, False, None or text.
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub set: Vec<(String, Value)>,
    /// Prints one JSON object and nothing else; what envs print goes to stderr.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub env: EnvArguments,
    /// Plays N episodes in all, shared out among the envs [default: 10, or one for each env].
    #[arg(long, value_name = "N", conflicts_with = "steps", value_parser = clap::value_parser!(u64).range(1..))]
    pub episodes: Option<u64>,
    /// Steps every env N times.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub steps: Option<u64>,
    /// Seeds the envs and the policy.
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// Writes one row for each episode.
    #[arg(long, value_name = "FILE.csv")]
    pub log: Option<PathBuf>,
    /// Films the run, a frame after every step. Several envs are tiled.
    #[arg(long, value_name = "FILE.gif")]
    pub record: Option<PathBuf>,
    /// Shows the run in a window, at the env's frame rate. Closing the window ends the run.
    #[arg(long)]
    pub watch: bool,
    /// Logs each episode for TensorBoard.
    #[arg(long, value_name = "FOLDER")]
    pub tensorboard: Option<PathBuf>,
}

#[derive(Args)]
pub struct BenchArguments {
    #[command(flatten)]
    pub env: EnvArguments,
    /// How long to time.
    #[arg(long, default_value_t = 1.0)]
    pub seconds: f64,
}

fn setting(text: &str) -> Result<(String, Value), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let value = match value.trim() {
        "True" => true.into(),
        "False" => false.into(),
        "None" => Value::None,
        _ => match serde_json::from_str(value) {
            Ok(PlainValue(value)) => value,
            Err(error) if value.starts_with(['[', '{']) => {
                return Err(format!("the value is not JSON: {error}"));
            }
            Err(_) => value.into(),
        },
    };
    Ok((key.trim().to_owned(), value))
}

impl EnvArguments {
    pub fn config(&self) -> Result<Config> {
        let mut config = self.config.as_ref().map_or_else(|| Ok(Config::default()), Config::from_file)?;
        config.env = self.id.clone().unwrap_or(config.env);
        for (name, value) in &self.set {
            config.set_by_name(name, value.clone())?;
        }
        config.num_envs = self.envs.unwrap_or(config.num_envs);
        config.backend = self.backend.unwrap_or(config.backend);
        config.workers = self.workers.or(config.workers);
        config.python = self.python.clone().or(config.python);
        Ok(config)
    }
}
