//! What translated code and Rust agree on: where things are in the board, and how they call each other.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;

use crate::LINE_CYCLES;
use crate::board::Board;
use crate::cpu::Register;
use crate::device::Device;
use crate::rom::Scheme;
use crate::tia::Write;

pub(super) const PC: i32 = offset_of!(Board, machine.cpu.pc) as i32;
pub(super) const RAM: i32 = offset_of!(Board, machine.ram) as i32;
pub(super) const CARTRIDGE_RAM: i32 = offset_of!(Board, machine.cartridge.ram) as i32;
pub(super) const MAPPING: i32 = offset_of!(Board, machine.cartridge.mapping.0) as i32;
pub(super) const BUDGET: i32 = offset_of!(Board, budget) as i32;
pub(super) const DEADLINE: i32 = offset_of!(Board, deadline) as i32;
pub(super) const TOUCHED: i32 = offset_of!(Board, video.touched) as i32;
const CYCLE: i32 = offset_of!(Board, machine.cycle) as i32;
const LOG: usize = offset_of!(Board, video.writes);
const LOGGED: i32 = offset_of!(Board, video.logged) as i32;

pub(super) const fn offset(register: Register) -> i32 {
    (offset_of!(Board, machine.cpu.registers) + size_of::<u32>() * register as usize) as i32
}

/// The clock is the cycle shifted left by this, as in a `Write`, so that a log entry is one addition away.
pub(super) const CLOCK_SHIFT: u32 = 16;
/// Translated code runs at most this many cycles between two looks at the deadline.
pub(super) const MARGIN: u32 = 8 * LINE_CYCLES;
/// Set in `pc` on the way out when the interpreter has to run the next instruction.
pub(super) const INTERPRET: u32 = 1 << 16;
/// What `read` returns for an address that it will not touch.
pub(super) const REFUSED: u64 = 0x100;
/// The 6502's registers that stay in machine registers from one region to the next.
pub(super) const PASSED: [Register; 3] = [Register::A, Register::X, Register::Y];

/// Accesses to the board and to our tables are aligned and cannot fault.
pub(super) const TRUSTED: MemFlagsData = MemFlagsData::trusted();

pub(super) type Enter = unsafe extern "C" fn(board: *mut Board, code: usize);

pub(super) fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

/// Regions take the board, the clock, the end of the log and the `PASSED` registers, and jump to one another.
pub(super) fn region_signature() -> Signature {
    signature(CallConv::Tail, 3 + PASSED.len(), 0)
}

/// Starts a function, and returns its parameters.
pub(super) fn begin(code: &mut FunctionBuilder) -> Vec<ir::Value> {
    let block = code.create_block();
    code.append_block_params_for_function_params(block);
    code.switch_to_block(block);
    code.block_params(block).to_vec()
}

/// Builds the function of type `Enter`.
pub(super) fn build_enter(code: &mut FunctionBuilder) {
    let [board, region] = begin(code)[..] else { unreachable!("`Enter` has two parameters") };
    let cycle = code.ins().uload32(TRUSTED, board, CYCLE);
    let clock = code.ins().ishl_imm_u(cycle, i64::from(CLOCK_SHIFT));
    let logged = code.ins().load(I64, TRUSTED, board, LOGGED);
    let bytes = code.ins().imul_imm_u(logged, size_of::<Write>() as i64);
    let start = code.ins().iadd_imm_u(board, LOG as i64);
    let mut arguments = vec![board, clock, code.ins().iadd(start, bytes)];
    arguments.extend(PASSED.map(|register| code.ins().uload32(TRUSTED, board, offset(register))));
    let signature = code.import_signature(region_signature());
    code.ins().call_indirect(signature, region, &arguments);
    code.ins().return_(&[]);
}

/// Builds the region that puts its arguments back into the board and returns to Rust.
pub(super) fn build_exit(code: &mut FunctionBuilder) {
    let [board, clock, log, ref passed @ ..] = begin(code)[..] else {
        unreachable!("see `region_signature`")
    };
    let cycle = code.ins().ushr_imm_u(clock, i64::from(CLOCK_SHIFT));
    code.ins().istore32(TRUSTED, cycle, board, CYCLE);
    let start = code.ins().iadd_imm_u(board, LOG as i64);
    let bytes = code.ins().isub(log, start);
    let logged = code.ins().ushr_imm_u(bytes, i64::from(size_of::<Write>().ilog2()));
    code.ins().store(TRUSTED, logged, board, LOGGED);
    for (register, &value) in PASSED.into_iter().zip(passed) {
        code.ins().istore32(TRUSTED, value, board, offset(register));
    }
    code.ins().return_(&[]);
}

/// Reads for translated code, but never switches banks.
///
/// Unless the read `IS_LAST` in its instruction, that may yet be handed to the interpreter, which reads again. So it
/// is then refused if it would change the cartridge at all. Any other read can be repeated to the same effect.
pub(super) extern "C" fn read<const IS_LAST: bool>(
    board: &mut Board,
    clock: u64,
    log: usize,
    address: u64,
    bus: u64,
) -> u64 {
    let address = address as u32;
    if refuses(board.rom.scheme, address, IS_LAST) {
        return REFUSED;
    }
    board.video.logged = (log - board.video.writes.as_ptr().addr()) / size_of::<Write>();
    board.read(address, bus as u8, (clock >> CLOCK_SHIFT) as u32).into()
}

#[inline(always)]
pub(super) fn refuses(scheme: Scheme, address: u32, is_last: bool) -> bool {
    let offset = address & 0xfff;
    Device::at(address) == Device::Cartridge
        && if is_last { scheme.hotspots().contains(&offset) } else { scheme.reacts_to_read(offset) }
}
