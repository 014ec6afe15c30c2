//! `--record` and `--watch`.

use envyard::{Config, PictureRecorder, Result, Sheet, VecEnv, bail};

use crate::arguments::RunArguments;
use crate::print_to_stderr;

fn are_wanted(arguments: &RunArguments) -> bool {
    arguments.record.is_some() || arguments.watch
}

/// The configuration, with the render mode that the flags need.
pub fn configure(config: Config, arguments: &RunArguments) -> Result<Config> {
    match config.render_mode.as_deref() {
        _ if !are_wanted(arguments) => Ok(config),
        None | Some("rgb_array") => Ok(config.render_mode("rgb_array")),
        Some(mode) => {
            bail!(InvalidArgument, "--record and --watch need the render mode \"rgb_array\", not {mode:?}")
        }
    }
}

/// What the flags ask for. No file has changed until the first frame.
pub fn recorder(envs: &VecEnv, arguments: &RunArguments) -> Result<Option<PictureRecorder>> {
    if !are_wanted(arguments) {
        return Ok(None);
    }
    let recorder = PictureRecorder::new(envs)?;
    let recorder = if arguments.watch { recorder.window()? } else { recorder };
    if envs.num_envs() > Sheet::MAX_TILES {
        let (shown, all) = (Sheet::MAX_TILES, envs.num_envs());
        print_to_stderr(format_args!("note: the pictures show the first {shown} of the {all} envs"));
    }
    arguments.record.iter().try_fold(recorder, PictureRecorder::film).map(Some)
}
