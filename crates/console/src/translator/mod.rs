//! Translates hot 6502 code to native code, once for all the consoles that share a ROM.
//!
//! The interpreter counts how often it jumps to each address. A hot one becomes the entry of a *region*: all the
//! code that branches and jumps reach from there, compiled as one function. Regions jump to one another through a
//! table, and return to Rust only for an instruction that they leave to the interpreter or an entry that has no code
//! yet. Both ways of running leave the same state after every instruction, so it never matters which one ran.

#![allow(unsafe_code)]

mod abi;
mod compiler;
mod emitter;
mod memory;
mod region;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;

use self::abi::{CLOCK_SHIFT, INTERPRET, MARGIN};
use self::compiler::Compiler;
use self::region::Region;
use self::table::{Entry, Table};
use crate::board::Board;
use crate::cpu::interpreter::interpret;
use crate::cpu::{Cpu, Register};
use crate::device::Device;
use crate::video::LOG_CAPACITY;
use crate::{Rom, Translation};

/// By this many visits, interpreting has cost about what translating will.
const HOT: u16 = 4000;
/// Translation stops here. One region is far smaller than the 1 MiB that is left to 32.
const MOST_CODE: usize = 31 << 20;

pub(crate) struct Translator {
    shared: Arc<Shared>,
    in_background: bool,
}

struct Shared {
    rom: Arc<Rom>,
    table: Table,
    /// The addresses of `Compiler::enter` and `Compiler::exit`. Set before any slot of the table.
    gates: OnceLock<(usize, usize)>,
    code_size: AtomicUsize,
    queue: Mutex<Queue>,
    compiler_state: Mutex<CompilerState>,
}

#[derive(Default)]
struct Queue {
    entries: VecDeque<Entry>,
    /// Whether a thread is working through the entries. It ends when there are none.
    is_served: bool,
}

#[derive(Default)]
struct CompilerState {
    compiler: Option<Compiler>,
    has_failed: bool,
    /// The slots of the instructions inside regions.
    covered: HashSet<usize>,
}

impl Translator {
    pub fn new(rom: Arc<Rom>, translation: Translation) -> Option<Self> {
        (translation != Translation::Off).then(|| Self {
            shared: Arc::new(Shared {
                table: Table::new(rom.scheme),
                rom,
                gates: OnceLock::new(),
                code_size: AtomicUsize::new(0),
                queue: Mutex::default(),
                compiler_state: Mutex::default(),
            }),
            in_background: translation == Translation::Background,
        })
    }

    pub fn code_size(&self) -> usize {
        self.shared.code_size.load(Relaxed)
    }

    /// Runs a frame until it ends, or comes so near an overrun that the interpreter must finish it.
    ///
    /// An instruction takes at least two cycles, so the budget cannot run out before that.
    pub fn run(&self, board: &mut Board) {
        assert!(board.overrun as usize <= 2 * LOG_CAPACITY && board.budget > board.overrun / 2);
        let deadline = board.overrun - MARGIN;
        board.deadline = u64::from(deadline) << CLOCK_SHIFT;
        while board.budget > 0 && board.machine.cycle < deadline {
            let Some(distance) = self.visit(board, &board.machine.cpu) else {
                self.interpret(board, false);
                continue;
            };
            self.enter(board, distance);
            if board.machine.cpu.pc & INTERPRET != 0 {
                board.machine.cpu.pc -= INTERPRET;
                board.skip_idle_time();
                self.interpret(board, true);
            }
        }
    }

    /// Interprets one instruction, or else until a jump leads to translated code.
    #[inline(never)]
    fn interpret(&self, board: &mut Board, only_one: bool) {
        interpret(
            board,
            #[inline(always)]
            |board, pc, cpu| {
                only_one || !(pc + 1..=pc + 3).contains(&cpu.pc) && self.visit(board, cpu).is_some()
            },
        );
    }

    #[inline(always)]
    fn enter(&self, board: &mut Board, distance: isize) {
        let &(enter, exit) = self.shared.gates.get().expect("the gates are set before any slot");
        assert!(2 * board.video.logged <= board.machine.cycle as usize);
        // SAFETY: `enter` is the code of `abi::build_enter`, and `exit + distance` that of a region. Both belong to
        // the compiler in `self.shared`, which outlives this call, as do the ROM and the table whose addresses the
        // code holds. Whatever bytes the ROM or a restored state has, the code touches nothing but:
        // - fixed fields of `board`, which we hold exclusively and lend only to `abi::read`, which is safe Rust;
        // - RAM, the cartridge's RAM and mapping, the ROM and the table, each through an index that is masked to the
        //   array's length just before the access. The ROM and the table are only read, the table atomically;
        // - the end of the log. An instruction logs at most one write and then takes at least three cycles, so
        //   `2 * logged <= cycle`, asserted above, stays true. The clock never runs backwards, and is compared with
        //   the deadline on entering a region, in every loop, and at least every `MARGIN` cycles, so `cycle` stays
        //   below `overrun`, which `run` asserts to be at most twice the log's capacity.
        // It jumps only to addresses from the table, which are regions or `exit`, and only by tail calls, so the
        // stack does not grow.
        unsafe {
            let enter: abi::Enter = std::mem::transmute(std::ptr::with_exposed_provenance::<()>(enter));
            enter(board, exit.wrapping_add_signed(distance));
        }
    }

    /// The slot's content for the place where the CPU is. If that has no code, counts a visit to it.
    #[inline(always)]
    fn visit(&self, board: &Board, cpu: &Cpu) -> Option<isize> {
        let (pc, decimal) = (cpu.pc, cpu[Register::Decimal] != 0);
        let entry = || Entry { pc, decimal, mapping: board.machine.cartridge.mapping };
        let (table, slot) = (&self.shared.table, self.shared.table.slot(&entry()));
        let distance = table.code[slot].load(Acquire);
        if distance != 0 {
            return Some(distance);
        }
        let count = table.visits[slot].load(Relaxed);
        if count > HOT || Device::at(pc) != Device::Cartridge {
            return None;
        }
        // A count that is lost between threads only delays translation.
        table.visits[slot].store(count + 1, Relaxed);
        if !self.in_background {
            return self.shared.translate(entry(), false).then(|| table.code[slot].load(Acquire));
        }
        if count == HOT && !self.request(entry()) {
            table.visits[slot].store(count, Relaxed);
        }
        None
    }

    /// Never waits: a console that finds the queue busy asks again later.
    #[cold]
    fn request(&self, entry: Entry) -> bool {
        let Ok(mut queue) = self.shared.queue.try_lock() else { return false };
        queue.entries.push_back(entry);
        if !queue.is_served {
            let shared = Arc::downgrade(&self.shared);
            queue.is_served =
                thread::Builder::new().name("envyard-6502".into()).spawn(move || serve(&shared)).is_ok();
        }
        true
    }
}

/// Holds on to the translator only for one region at a time, so that it goes with the last console.
fn serve(shared: &Weak<Shared>) -> Option<()> {
    loop {
        let shared = shared.upgrade()?;
        let mut queue = shared.queue.lock().ok()?;
        let entry = queue.entries.pop_front();
        queue.is_served = entry.is_some();
        drop(queue);
        let Some(entry) = entry else {
            return shared.compiler_state.lock().ok()?.compiler.as_mut().map(Compiler::rest);
        };
        shared.translate(entry, true);
    }
}

impl Shared {
    /// Returns whether the entry has code afterwards.
    ///
    /// An entry often gets hot together with another whose region takes it in. With `wait_if_covered`, it must then
    /// get hot a second time, which it does only if that region does not serve it.
    fn translate(&self, entry: Entry, wait_if_covered: bool) -> bool {
        let Ok(mut compiler_state) = self.compiler_state.lock() else { return false };
        let slot = self.table.slot(&entry);
        if self.table.code[slot].load(Relaxed) != 0 {
            return true;
        }
        if compiler_state.has_failed || self.code_size.load(Relaxed) >= MOST_CODE {
            return false;
        }
        if wait_if_covered && compiler_state.covered.remove(&slot) {
            self.table.visits[slot].store(HOT / 2, Relaxed);
            return false;
        }
        let region = Region::explore(&self.rom, &self.table, entry);
        compiler_state
            .covered
            .extend(region.instructions.keys().map(|&pc| self.table.slot(&Entry { pc, ..entry })));
        compiler_state.has_failed = self.publish(&mut compiler_state.compiler, &region, slot).is_none();
        !compiler_state.has_failed
    }

    fn publish(&self, compiler: &mut Option<Compiler>, region: &Region, slot: usize) -> Option<()> {
        let compiler = match compiler {
            Some(compiler) => compiler,
            None => compiler.insert(Compiler::new()?),
        };
        let code = compiler.translate(region)?;
        self.gates.get_or_init(|| (compiler.enter, compiler.exit));
        self.code_size.store(compiler.size, Relaxed);
        self.table.code[slot].store(code.wrapping_sub(compiler.exit) as isize, Release);
        Some(())
    }
}
