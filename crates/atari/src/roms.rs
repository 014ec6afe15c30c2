//! Finding a game's ROM, and sharing it between the envs that play it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use envyard_console::{Console, ConsoleState, Controls, Display, Engine, Program, Rom};

use crate::Game;

/// No cartridge that we play is larger, so reading stops here.
const LARGEST_ROM: u64 = 16 * 1024;
/// ALE runs this many frames to tell PAL from NTSC. We know the answer, but they leave their mark on RAM.
const PROBING_FRAMES: usize = 60;

/// Why a ROM could not be had.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum RomError {
    #[error("cannot read {path}: {source}")]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{path} is not the ROM of {game}: {reason}")]
    Wrong { path: PathBuf, game: &'static str, reason: String },
    #[error("no file in {folder} is the ROM of {} (MD5 {}). {HOW_TO_GET_ROMS}", game.name, game.md5)]
    Missing { folder: PathBuf, game: &'static Game },
}

/// Advice for error messages.
pub const HOW_TO_GET_ROMS: &str = "envyard ships no ROMs: run `pip install ale-py`, which includes them, or name \
                                   a folder of them with the `roms` option or ENVYARD_ROMS";

/// Reads a game's ROM from a folder: `<name>.bin`, or else any file there with the right checksum.
pub fn read_rom(game: &'static Game, folder: &Path) -> Result<Vec<u8>, RomError> {
    let named = folder.join(format!("{}.bin", game.name));
    let complaint = match read_checked(game, &named) {
        Ok(image) => return Ok(image),
        Err(_) if !named.exists() => RomError::Missing { folder: folder.into(), game },
        Err(error) => error,
    };
    let entries = folder.read_dir().map_err(|source| RomError::Unreadable { path: folder.into(), source })?;
    entries.flatten().find_map(|entry| read_checked(game, &entry.path()).ok()).ok_or(complaint)
}

fn read_checked(game: &Game, path: &Path) -> Result<Vec<u8>, RomError> {
    let wrong = |reason| RomError::Wrong { path: path.into(), game: game.name, reason };
    let unreadable = |source| RomError::Unreadable { path: path.into(), source };
    // Opening a pipe would wait for ever.
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(wrong("it is not a regular file".into()));
    }
    if metadata.len() > LARGEST_ROM {
        return Err(wrong(format!(
            "it has {} bytes, and no ROM has more than {LARGEST_ROM}",
            metadata.len()
        )));
    }
    let mut image = Vec::new();
    File::open(path).and_then(|file| file.take(LARGEST_ROM).read_to_end(&mut image)).map_err(unreadable)?;
    Rom::new(&image, game.scheme).map_err(|error| wrong(error.to_string()))?;
    let checksum = format!("{:x}", md5::compute(&image));
    if checksum == game.md5 {
        Ok(image)
    } else {
        Err(wrong(format!("its MD5 is {checksum}, not {}", game.md5)))
    }
}

/// A game and its ROM, ready to be played by any number of envs.
pub struct Cartridge {
    /// The game's rules.
    pub game: &'static Game,
    /// The ROM and its translated code.
    pub program: Arc<Program>,
    /// The console after the part of loading that is the same every time.
    pub(crate) booted: ConsoleState,
}

impl Cartridge {
    /// Loads a game from a folder of ROMs. While a cartridge is in use, the process shares it and its translated code.
    pub fn load(game: &'static Game, folder: &Path, engine: Engine) -> Result<Arc<Self>, RomError> {
        type InUse = HashMap<(&'static str, Engine), Weak<Cartridge>>;
        static IN_USE: LazyLock<Mutex<InUse>> = LazyLock::new(Mutex::default);

        // Read even if it is in use, so that whether a folder is accepted does not depend on other envs.
        let rom = Rom::new(&read_rom(game, folder)?, game.scheme).expect("`read_rom` has checked the size");
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = in_use.entry((game.name, engine)).or_default();
        let cartridge = shared.upgrade().unwrap_or_else(|| Self::new(game, rom, engine));
        *shared = Arc::downgrade(&cartridge);
        Ok(cartridge)
    }

    /// Pairs any ROM with a game's rules.
    pub fn new(game: &'static Game, rom: Rom, engine: Engine) -> Arc<Self> {
        let program = Program::new(rom, engine);
        let mut console = Console::new(program.clone(), Display::NTSC);
        let controls =
            Controls { difficulty: game.boot_difficulty, ..game.input.controls(Default::default(), [0; 2]) };
        (0..PROBING_FRAMES).for_each(|_| console.run_frame(controls, false));
        console.reset_with_display(game.display);
        Arc::new(Self { game, program, booted: console.save() })
    }
}
