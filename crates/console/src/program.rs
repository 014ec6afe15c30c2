//! A ROM together with the way its code is run.

use std::sync::Arc;

use fearless_simd::Level;

use crate::Rom;
use crate::board::Board;
use crate::cpu::interpreter::interpret;
#[cfg(feature = "translator")]
use crate::translator::Translator;

/// When 6502 code is translated to native code. Every choice gives the same results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Translation {
    /// Never: everything is interpreted. This is also what the others do without the `translator` feature, or where
    /// the system refuses executable memory.
    Off,
    /// Once it has proved hot, on another thread, while the consoles go on interpreting.
    #[default]
    Background,
    /// When it is first reached, while the console waits. This is for tests, which need to know what ran.
    Immediate,
}

/// How a program is run. It affects nothing but speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Engine {
    /// When code is translated.
    pub translation: Translation,
    /// Whether drawing may use SIMD beyond the target's baseline.
    pub simd: bool,
}

impl From<Translation> for Engine {
    fn from(translation: Translation) -> Self {
        Self { translation, simd: true }
    }
}

/// What all the consoles that play one cartridge share. Translated code is freed with it.
pub struct Program {
    pub(crate) rom: Arc<Rom>,
    pub(crate) simd: Level,
    #[cfg(feature = "translator")]
    pub(crate) translator: Option<Translator>,
}

impl Program {
    /// Prepares a ROM to be run.
    pub fn new(rom: Rom, engine: impl Into<Engine>) -> Arc<Self> {
        let (rom, engine) = (Arc::new(rom), engine.into());
        Arc::new(Self {
            #[cfg(feature = "translator")]
            translator: Translator::new(rom.clone(), engine.translation),
            simd: if engine.simd { Level::new() } else { Level::baseline() },
            rom,
        })
    }

    /// How many bytes of executable memory the translated code takes so far.
    pub fn translated_bytes(&self) -> usize {
        #[cfg(feature = "translator")]
        if let Some(translator) = &self.translator {
            return translator.code_size();
        }
        0
    }

    /// Runs until the frame ends or the budget is spent.
    pub(crate) fn run(&self, board: &mut Board) {
        #[cfg(feature = "translator")]
        if let Some(translator) = &self.translator {
            translator.run(board);
        }
        if board.budget > 0 {
            interpret(board, |_, _, _| false);
        }
    }
}
