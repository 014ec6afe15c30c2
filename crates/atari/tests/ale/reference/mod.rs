//! Plays one script in ale-py and in our emulator, and compares them after every frame.
//!
//! ale-py is run by the interpreter in `ENVYARD_PYTHON`, else by `python3`. If `ENVYARD_TRACES` names a folder, its
//! answers are kept there, which makes a second sweep ten times as fast.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use envyard_atari::{Action, Cartridge, Emulator, Engine, Game, Settings, Translation};
use envyard_console::{Rom, SCREEN_WIDTH, Scheme};

const PLAYER: &str = include_str!("play.py");
const FIELDS: [&str; 8] =
    ["RAM", "screen", "reward", "lives", "ending", "episode frame", "frame", "screen size"];
const REPORT_SIZE: usize = 4 * FIELDS.len();

type Report = [i32; FIELDS.len()];

fn python() -> Command {
    Command::new(env::var_os("ENVYARD_PYTHON").unwrap_or("python3".into()))
}

pub static ROMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let output =
        python().args(["-c", "import ale_py.roms; print(ale_py.roms.__path__[0])"]).output().unwrap();
    assert!(output.status.success(), "these tests need ale-py: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
});

#[derive(Clone, Copy, Debug)]
pub enum Line {
    /// One frame, or a reset if the episode has ended.
    Act(Action),
    Reset,
    Poke(u8, u8),
}

pub struct Script {
    pub game: &'static Game,
    pub image: Vec<u8>,
    pub seed: u32,
    pub settings: Settings,
    pub lines: Vec<Line>,
    /// Whether `image` is a plain 2K program that only borrows the game's rules. Its screen is not compared.
    pub is_stand_in: bool,
}

impl Script {
    fn text(&self, rom: &Path) -> String {
        let Settings { mode, difficulty, repeat_action_probability: stickiness, max_frames } = self.settings;
        let (seed, mode, limit) =
            (self.seed as i32, mode.unwrap_or(self.game.modes[0]), max_frames.unwrap_or(0));
        let mut text = format!("load {seed} {mode} {difficulty} {stickiness} {limit} {}\n", rom.display());
        for line in &self.lines {
            match *line {
                Line::Act(action) => writeln!(text, "act {}", action as u8),
                Line::Reset => writeln!(text, "reset"),
                Line::Poke(address, value) => writeln!(text, "poke {} {value}", address % 128),
            }
            .unwrap();
        }
        text
    }

    fn reports(&self) -> usize {
        1 + self.lines.iter().filter(|line| !matches!(line, Line::Poke(..))).count()
    }
}

/// ale-py's reports for the scripts, end to end.
fn ask_ale(scripts: &[Script], whole: bool) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut text = String::new();
    for (index, script) in scripts.iter().enumerate() {
        // ale-py picks the rules by the file's name.
        let rom = folder.path().join(format!("{index}/{}.bin", script.game.name));
        fs::create_dir(rom.parent().unwrap()).and_then(|()| fs::write(&rom, &script.image)).unwrap();
        text += &script.text(&rom);
    }
    let (input, reports) = (folder.path().join("script"), folder.path().join("reports"));
    fs::write(&input, text).unwrap();
    let mut player = python();
    player.args(["-c", PLAYER]).arg(&reports).args(whole.then_some("--whole"));
    let output = player.stdin(fs::File::open(input).unwrap()).output().unwrap();
    assert!(output.status.success(), "ale-py failed: {}", String::from_utf8_lossy(&output.stderr));
    fs::read(reports).unwrap()
}

fn ask_ale_or_recall(scripts: &[Script]) -> Vec<u8> {
    let Some(folder) = env::var_os("ENVYARD_TRACES") else { return ask_ale(scripts, false) };
    let mut key = md5::Context::new();
    for script in scripts {
        key.consume(script.text(script.game.name.as_ref()));
        key.consume(&script.image);
    }
    let path = Path::new(&folder).join(format!("{:x}", key.finalize()));
    fs::read(&path).unwrap_or_else(|_| {
        let reports = ask_ale(scripts, false);
        fs::write(path, &reports).unwrap();
        reports
    })
}

/// What the scripts reached, so that a test can tell that it tested something.
#[derive(Debug, Default)]
pub struct Reached {
    pub rewards: usize,
    pub endings: usize,
}

/// Checks the scripts with the translator on and off. Fails with a line for each script that differs.
pub fn compare(scripts: &[Script]) -> Vec<Reached> {
    let bytes = ask_ale_or_recall(scripts);
    let numbers: Vec<i32> = bytes.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect();
    let mut reports: &[Report] = numbers.as_chunks().0;
    let (mut reached, mut errors) = (Vec::new(), String::new());
    for (index, script) in scripts.iter().enumerate() {
        let expected = reports.split_off(..script.reports()).unwrap();
        let count = |field: usize| expected.iter().filter(|report| report[field] != 0).count();
        reached.push(Reached { rewards: count(2), endings: count(4) });
        if let Err(error) = check(script, expected) {
            writeln!(errors, "script {index}, {}, {:?}: {error}", script.game.name, script.settings).unwrap();
        }
    }
    assert!(errors.is_empty(), "{errors}");
    reached
}

fn check(script: &Script, expected: &[Report]) -> Result<(), String> {
    let scheme = if script.is_stand_in { Scheme::Plain } else { script.game.scheme };
    let counts = |field: &usize| !(script.is_stand_in && FIELDS[*field].starts_with("screen"));
    let translations = [Translation::Off, Translation::Immediate];
    let cartridges = translations.map(|translation| {
        // Drawing without SIMD is slow, so only the short scripts try it.
        let engine = Engine { translation, simd: translation != Translation::Off || expected.len() > 2000 };
        Cartridge::new(script.game, Rom::new(&script.image, scheme).unwrap(), engine)
    });
    let start = |cartridge: &Arc<Cartridge>| Emulator::new(cartridge.clone(), script.settings);
    let mut emulators = cartridges.each_ref().map(start);
    let mut lines = script.lines.iter().enumerate();
    let mut random = fastrand::Rng::with_seed(script.seed.into());
    let (mut played, mut rewards) = (0, [0; 2]);
    emulators.iter_mut().for_each(|emulator| emulator.load(script.seed));
    for (frame, expected) in expected.iter().enumerate() {
        for ((emulator, reward), translation) in emulators.iter().zip(rewards).zip(translations) {
            let ours = report(emulator, reward);
            if let Some(field) =
                (0..FIELDS.len()).filter(counts).find(|&field| ours[field] != expected[field])
            {
                let detail = match field {
                    0 | 1 => explain(script, played, emulator),
                    _ => format!("{} for {}", ours[field], expected[field]),
                };
                return Err(format!(
                    "{} differs at frame {frame}, translation {translation:?}: {detail}",
                    FIELDS[field]
                ));
            }
        }
        // Now and then each goes on from the other's snapshot, in a new console.
        if random.u8(..) < 2 {
            let states = [emulators[1].save(), emulators[0].save()];
            assert!(states[0] == states[1], "the snapshots of {} differ at frame {frame}", script.game.name);
            emulators = cartridges.each_ref().map(start);
            emulators.iter_mut().zip(&states).for_each(|(emulator, state)| emulator.restore(state).unwrap());
        }
        for (index, &line) in lines.by_ref() {
            // Whether a frame is drawn at once or on demand must make no difference.
            rewards = emulators.each_mut().map(|emulator| play(emulator, line, random.bool()));
            played = index + 1;
            if !matches!(line, Line::Poke(..)) {
                break;
            }
        }
    }
    Ok(())
}

fn play(emulator: &mut Emulator, line: Line, watched: bool) -> i32 {
    match line {
        Line::Poke(address, value) => emulator.ram_mut()[usize::from(address % 128)] = value,
        Line::Act(action) if !emulator.terminated() && !emulator.truncated() => {
            return emulator.act(action, watched);
        }
        Line::Act(_) | Line::Reset => emulator.reset(),
    }
    0
}

fn report(emulator: &Emulator, reward: i32) -> Report {
    let screen = emulator.screen();
    [
        crc32fast::hash(emulator.ram()) as i32,
        crc32fast::hash(&screen) as i32,
        reward,
        emulator.lives(),
        i32::from(emulator.terminated()) + 2 * i32::from(emulator.truncated()),
        emulator.episode_frame_number() as i32,
        emulator.frame_number() as i32,
        screen.len() as i32,
    ]
}

/// Plays the script again up to the difference, and names the first bytes that differ.
fn explain(script: &Script, played: usize, emulator: &Emulator) -> String {
    let shortened = Script { image: script.image.clone(), lines: script.lines[..played].to_vec(), ..*script };
    let (reports, screen) = (ask_ale(&[shortened], true), emulator.screen());
    let last = reports.rchunks(REPORT_SIZE + 128 + screen.len()).next().unwrap();
    let pairs = emulator.ram().iter().chain(&*screen).zip(&last[REPORT_SIZE..]).enumerate();
    let differences: Vec<_> = pairs.filter(|(_, (ours, theirs))| ours != theirs).collect();
    let describe = |&(index, (ours, theirs)): &(usize, (&u8, &u8))| match index.checked_sub(128) {
        None => format!("${:02X} is {ours:02X} for {theirs:02X}", index + 128),
        Some(pixel) => {
            format!("({}, {}) is {ours:02X} for {theirs:02X}", pixel % SCREEN_WIDTH, pixel / SCREEN_WIDTH)
        }
    };
    let first: Vec<_> = differences.iter().take(6).map(describe).collect();
    format!("{} bytes, {}", differences.len(), first.join(", "))
}
