//! Builds a region's function, by running the instructions' one description on values that emit code.
//!
//! An instruction either runs whole in translated code, or *bails out*: the state from before it is handed to the
//! interpreter, which runs it. That is how bank switches, VSYNC and everything else rare is handled.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Block, InstBuilder, TrapCode};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::Variable;

use super::abi::{self, CLOCK_SHIFT, INTERPRET, MARGIN, PASSED, TRUSTED};
use super::region::Region;
use super::table::{BANK_SHIFT, DECIMAL_SHIFT};
use super::value::{Builder, Value};
use crate::LINE_CYCLES;
use crate::cpu::instructions::execute;
use crate::cpu::opcodes::{Access, Opcode, Operation};
use crate::cpu::{Datapath, Register};
use crate::rom::Scheme;
use crate::timer::{WAIT_LOOP_LENGTH, WaitLoop};

/// Eight cycles, and a stall on WSYNC.
const LONGEST_INSTRUCTION: u32 = 8 + LINE_CYCLES;
/// The first few of `Register::ALL` live in machine registers within a region. The rest stay in the board.
const IN_VARIABLES: usize = 5;

/// A quantity that mostly moves by constants. They are summed here, and added only when the total is needed.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub start: ir::Value,
    pub change: i64,
}

impl From<ir::Value> for Counter {
    fn from(start: ir::Value) -> Self {
        Self { start, change: 0 }
    }
}

/// The machine at one point of the code.
#[derive(Clone, Copy)]
pub(super) struct State<'a, 'f> {
    /// `None` for those that have not been used since the last label.
    registers: [Option<Value<'a, 'f>>; Register::ALL.len()],
    pub clock: Counter,
    /// The address of the log's end.
    pub log: Counter,
    budget: Counter,
    /// The most cycles that can have passed since the deadline was looked at.
    pub unchecked: u32,
}

struct Label {
    block: Block,
    /// The largest `State::unchecked` on the ways to it.
    unchecked: u32,
    is_emitted: bool,
}

pub(super) struct Emitter<'a, 'f> {
    pub code: &'a Builder<'f>,
    pub region: &'a Region<'a>,
    pub board: ir::Value,
    pub state: State<'a, 'f>,
    pub read_signature: ir::SigRef,
    /// Whether the instruction is a call or a return, for which only the usual memory is worth any code.
    pub is_call: bool,
    /// Whether the instruction ends with the read of its operand.
    pub only_reads: bool,
    region_signature: ir::SigRef,
    exit: usize,
    /// The registers, then the clock, the log and the budget.
    variables: [Variable; IN_VARIABLES + 3],
    labels: BTreeMap<u32, Label>,
    waiting: BTreeSet<u32>,
    /// Returns to Rust. Its parameter is `pc`.
    way_out: Block,

    pc: u32,
    next: Value<'a, 'f>,
    before: State<'a, 'f>,
    /// The block that bails out of this instruction, once something needs it.
    bail: Option<Block>,
    is_unreachable: bool,
    changed: [bool; Register::ALL.len()],
}

/// Builds the function. `exit` is the address of `abi::build_exit`'s code, and `native` the convention of C.
pub(super) fn build_region(code: &Builder, region: &Region, exit: usize, native: CallConv) {
    let mut builder = code.borrow_mut();
    let [board, clock, log, ref passed @ ..] = abi::begin(&mut builder)[..] else {
        unreachable!("see the signature")
    };
    let variables = std::array::from_fn(|_| builder.declare_var(I64));
    for (index, &register) in Register::ALL[..IN_VARIABLES].iter().enumerate() {
        let value = passed.get(index).copied();
        let value = value.unwrap_or_else(|| builder.ins().uload32(TRUSTED, board, abi::offset(register)));
        builder.def_var(variables[index], value);
    }
    let budget = builder.ins().uload32(TRUSTED, board, abi::BUDGET).into();
    let state =
        State { registers: Default::default(), clock: clock.into(), log: log.into(), budget, unchecked: 0 };
    let mut emitter = Emitter {
        code,
        region,
        board,
        state,
        read_signature: builder.import_signature(abi::signature(native, 5, 1)),
        is_call: false,
        only_reads: false,
        region_signature: builder.import_signature(abi::region_signature()),
        exit,
        variables,
        labels: BTreeMap::new(),
        waiting: BTreeSet::new(),
        way_out: builder.create_block(),
        pc: region.entry.pc,
        next: 0.into(),
        before: state,
        bail: None,
        is_unreachable: false,
        changed: Default::default(),
    };
    drop(builder);
    emitter.emit_all();
}

impl<'a, 'f> Emitter<'a, 'f> {
    fn emit_all(&mut self) {
        let entry = self.region.entry.pc;
        if self.region.labels.contains(&entry) {
            self.check_deadline(entry);
            self.go_to(entry.into());
        } else {
            self.hand_over(self.state, entry);
        }
        while let Some(pc) = self.waiting.pop_first() {
            self.emit_from_label(pc);
        }
        let pc = self.code.borrow_mut().append_block_param(self.way_out, I64);
        self.switch_to_cold(self.way_out);
        self.state = self.state_from_variables(0);
        let exit = self.constant(self.exit as i64);
        self.leave(pc, exit);
    }

    fn emit_from_label(&mut self, mut pc: u32) {
        let label = self.labels.get_mut(&pc).expect("a waiting label exists");
        label.is_emitted = true;
        self.code.borrow_mut().switch_to_block(label.block);
        let unchecked = label.unchecked;
        self.state = self.state_from_variables(unchecked);
        loop {
            let code = self.region.instructions[&pc];
            if !self.emit_instruction(pc, code) {
                return;
            }
            pc += Opcode::decode(code as u8).length;
            let stays = self.region.instructions.contains_key(&pc) && !self.region.labels.contains(&pc);
            if !(stays && self.next.known() == Some(pc) && self.keeps_decimal_mode()) {
                return self.go_to(self.next);
            }
        }
    }

    /// Returns whether anything can follow.
    fn emit_instruction(&mut self, pc: u32, code: u32) -> bool {
        let bytes: Vec<u8> =
            (pc..pc + WAIT_LOOP_LENGTH).map_while(|address| self.region.constant(address)).collect();
        if WaitLoop::recognise(pc, &bytes).is_some() {
            self.hand_over(self.state, pc);
            return false;
        }
        if self.state.unchecked + LONGEST_INSTRUCTION > MARGIN {
            self.check_deadline(pc);
        }
        (self.pc, self.before, self.bail, self.is_unreachable) = (pc, self.state, None, false);
        self.state.budget.change -= 1;
        let opcode = Opcode::decode(code as u8);
        self.only_reads = opcode.access == Access::Read;
        self.require_stack_in_ram(opcode.operation);
        execute(self, opcode, pc, code);

        // Only now, when the instruction can no longer bail out, may the registers in the board change.
        let changed = std::mem::take(&mut self.changed);
        for &register in Register::ALL[IN_VARIABLES..].iter().filter(|&&register| changed[register as usize])
        {
            let value = self.get(register).emit(self.code);
            self.code.borrow_mut().ins().istore32(TRUSTED, value, self.board, abi::offset(register));
        }
        if self.is_unreachable {
            self.code.borrow_mut().ins().trap(TrapCode::unwrap_user(1));
        }
        !self.is_unreachable
    }

    /// One test for all of a call's accesses to the stack. It also means that no instruction logs two writes.
    fn require_stack_in_ram(&mut self, operation: Operation) {
        let (min, max) = match operation {
            Operation::Jsr | Operation::Brk => (0x83, 0xff),
            Operation::Rts | Operation::Rti => (0x80, 0xfc + u32::from(operation == Operation::Rts)),
            _ => return self.is_call = false,
        };
        self.is_call = true;
        let mut stack = self.get(Register::Stack);
        if stack.min < min || stack.max > max {
            let is_inside = self.is_within(stack.emit(self.code), min..max + 1);
            self.bail_unless(is_inside);
            stack = Value::computed(self.code, stack.emit(self.code), max);
            (stack.min, stack.base) = (min, min);
            self.state.registers[Register::Stack as usize] = Some(stack);
        }
    }

    fn keeps_decimal_mode(&self) -> bool {
        self.decimal_flag().known() == Some(self.region.entry.decimal.into())
    }

    fn decimal_flag(&self) -> Value<'a, 'f> {
        self.state.registers[Register::Decimal as usize]
            .unwrap_or(u32::from(self.region.entry.decimal).into())
    }

    /// Ends the block with a jump, within the region if possible.
    fn go_to(&mut self, target: Value<'a, 'f>) {
        let Some(pc) =
            target.known().filter(|pc| self.region.labels.contains(pc) && self.keeps_decimal_mode())
        else {
            return self.go_through_table(target);
        };
        // Every loop has a jump to a label that is already emitted, so none can run past the deadline.
        if self.labels.get(&pc).is_some_and(|label| label.is_emitted) {
            self.check_deadline(pc);
        } else {
            self.waiting.insert(pc);
        }
        let create =
            || Label { block: self.code.borrow_mut().create_block(), unchecked: 0, is_emitted: false };
        let label = self.labels.entry(pc).or_insert_with(create);
        label.unchecked = label.unchecked.max(self.state.unchecked);
        let block = label.block;
        self.define_variables(self.state);
        self.code.borrow_mut().ins().jump(block, &[]);
    }

    fn go_through_table(&mut self, target: Value<'a, 'f>) {
        let Region { table, entry, rom, .. } = self.region;
        let bank = match target.known() {
            Some(pc) if self.region.knows_slice(pc) => (table.bank(&entry.mapping, pc) as u32).into(),
            _ if rom.scheme == Scheme::E0 => self.slice_at(target),
            _ => (table.bank(&entry.mapping, entry.pc) as u32).into(),
        };
        let slot = (target + ((bank << BANK_SHIFT) + (self.decimal_flag() << DECIMAL_SHIFT))).emit(self.code);
        let (slots, exit) = (self.constant(table.code.as_ptr() as i64), self.constant(self.exit as i64));
        let mut code = self.code.borrow_mut();
        let slot = code.ins().band_imm_u(slot, table.code.len() as i64 - 1);
        let offset = code.ins().imul_imm_u(slot, size_of::<isize>() as i64);
        let address = code.ins().iadd(slots, offset);
        let distance = code.ins().atomic_load(I64, TRUSTED, address);
        let region = code.ins().iadd(exit, distance);
        drop(code);
        self.leave(target.emit(self.code), region);
    }

    /// Ends the block with a jump to another function.
    fn leave(&mut self, pc: ir::Value, function: ir::Value) {
        let values = Register::ALL[..IN_VARIABLES].iter().map(|&register| self.get(register).emit(self.code));
        let values: Vec<_> = values.collect();
        let [clock, log, budget] =
            [self.state.clock, self.state.log, self.state.budget].map(|counter| self.total(counter));
        let mut code = self.code.borrow_mut();
        for (&register, &value) in Register::ALL.iter().zip(&values).skip(PASSED.len()) {
            code.ins().istore32(TRUSTED, value, self.board, abi::offset(register));
        }
        code.ins().istore32(TRUSTED, pc, self.board, abi::PC);
        code.ins().istore32(TRUSTED, budget, self.board, abi::BUDGET);
        let arguments = [&[self.board, clock, log], &values[..PASSED.len()]].concat();
        code.ins().return_call_indirect(self.region_signature, function, &arguments);
    }

    /// Ends the block by letting the interpreter go on from `state`, at `pc`.
    fn hand_over(&mut self, state: State<'a, 'f>, pc: u32) {
        self.define_variables(state);
        let pc = self.constant((pc | INTERPRET).into());
        self.code.borrow_mut().ins().jump(self.way_out, &[pc.into()]);
    }

    /// Near an overrun, or the end of the budget, every instruction needs a test. That is left to the interpreter.
    fn check_deadline(&mut self, pc: u32) {
        let clock = self.total(self.state.clock);
        self.state.clock = clock.into();
        let deadline = self.code.borrow_mut().ins().load(I64, TRUSTED, self.board, abi::DEADLINE);
        let is_early = self.code.borrow_mut().ins().icmp(IntCC::UnsignedLessThan, clock, deadline);
        let (early, late) = self.fork(is_early);
        self.switch_to_cold(late);
        self.hand_over(self.state, pc);
        self.code.borrow_mut().switch_to_block(early);
        self.state.unchecked = 0;
    }

    pub fn bail_unless(&mut self, condition: ir::Value) {
        let go_on = self.code.borrow_mut().create_block();
        self.end_with_bail(|code, bail| _ = code.borrow_mut().ins().brif(condition, go_on, &[], bail, &[]));
        self.code.borrow_mut().switch_to_block(go_on);
    }

    /// Bails out whatever happens. The rest of the instruction goes into a block that is thrown away.
    pub fn bail_always(&mut self) {
        self.end_with_bail(|code, bail| _ = code.borrow_mut().ins().jump(bail, &[]));
        let nowhere = self.code.borrow_mut().create_block();
        self.code.borrow_mut().switch_to_block(nowhere);
        self.is_unreachable = true;
    }

    fn end_with_bail(&mut self, end_block: impl FnOnce(&Builder, Block)) {
        let is_new = self.bail.is_none();
        let bail = *self.bail.get_or_insert_with(|| self.code.borrow_mut().create_block());
        end_block(self.code, bail);
        if is_new {
            self.switch_to_cold(bail);
            self.hand_over(self.before, self.pc);
        }
    }

    /// Ends the block with a test, and returns the blocks for when it holds and for when it does not.
    pub fn fork(&self, condition: ir::Value) -> (Block, Block) {
        let mut code = self.code.borrow_mut();
        let (yes, no) = (code.create_block(), code.create_block());
        code.ins().brif(condition, yes, &[], no, &[]);
        (yes, no)
    }

    pub fn switch_to_cold(&self, block: Block) {
        self.code.borrow_mut().set_cold_block(block);
        self.code.borrow_mut().switch_to_block(block);
    }

    fn define_variables(&self, state: State<'a, 'f>) {
        let registers =
            state.registers[..IN_VARIABLES].iter().map(|value| value.map(|value| value.emit(self.code)));
        let counters = [state.clock, state.log, state.budget].map(|counter| Some(self.total(counter)));
        for (variable, value) in self.variables.into_iter().zip(registers.chain(counters)) {
            if let Some(value) = value {
                self.code.borrow_mut().def_var(variable, value);
            }
        }
    }

    fn state_from_variables(&self, unchecked: u32) -> State<'a, 'f> {
        let [.., clock, log, budget] = self.variables;
        let [clock, log, budget] =
            [clock, log, budget].map(|variable| self.code.borrow_mut().use_var(variable).into());
        State { registers: Default::default(), clock, log, budget, unchecked }
    }

    pub fn total(&self, Counter { start, change }: Counter) -> ir::Value {
        if change == 0 { start } else { self.code.borrow_mut().ins().iadd_imm_s(start, change) }
    }

    pub fn constant(&self, value: i64) -> ir::Value {
        self.code.borrow_mut().ins().iconst(I64, value)
    }

    pub fn is_within(&self, value: ir::Value, range: std::ops::Range<u32>) -> ir::Value {
        let offset = self.total(Counter { start: value, change: -i64::from(range.start) });
        self.code.borrow_mut().ins().icmp_imm_u(IntCC::UnsignedLessThan, offset, range.len() as i64)
    }
}

impl<'a, 'f> Datapath for Emitter<'a, 'f> {
    type Word = Value<'a, 'f>;

    fn get(&mut self, register: Register) -> Self::Word {
        let index = register as usize;
        if register == Register::Decimal {
            return self.decimal_flag();
        }
        *self.state.registers[index].get_or_insert_with(|| {
            let mut code = self.code.borrow_mut();
            let value = if index < IN_VARIABLES {
                code.use_var(self.variables[index])
            } else {
                code.ins().uload32(TRUSTED, self.board, abi::offset(register))
            };
            Value::computed(self.code, value, register.max())
        })
    }

    fn set(&mut self, register: Register, mut value: Self::Word) {
        // An index is taken to be small, however it was computed.
        value.base = value.min;
        self.state.registers[register as usize] = Some(value);
        self.changed[register as usize] = true;
    }

    fn in_decimal_mode(&self) -> bool {
        self.region.entry.decimal
    }

    fn spend(&mut self, cycles: Self::Word) {
        self.state.unchecked += cycles.max;
        match cycles.known() {
            Some(cycles) => self.state.clock.change += i64::from(cycles << CLOCK_SHIFT),
            None => {
                let ticks = (cycles << CLOCK_SHIFT).emit(self.code);
                self.state.clock.start = self.code.borrow_mut().ins().iadd(self.state.clock.start, ticks);
            }
        }
    }

    fn read(&mut self, address: Self::Word, bus: Self::Word) -> Self::Word {
        self.emit_read(address, bus)
    }

    fn write(&mut self, address: Self::Word, value: Self::Word, _follows_write: bool) {
        // Only calls write twice, and here they write to RAM.
        self.emit_write(address, value);
    }

    fn jump(&mut self, target: Self::Word) {
        self.next = target;
    }

    fn branch(&mut self, test: Self::Word, when: bool, target: u32, cycles: u32) {
        if let Some(test) = test.known() {
            if (test != 0) == when {
                self.spend(cycles.into());
                self.jump(target.into());
            }
            return;
        }
        let (set, clear) = self.fork(test.emit(self.code));
        let (taken, not_taken) = if when { (set, clear) } else { (clear, set) };
        let state = self.state;
        self.code.borrow_mut().switch_to_block(taken);
        self.spend(cycles.into());
        self.go_to(target.into());
        self.code.borrow_mut().switch_to_block(not_taken);
        self.state = state;
    }

    fn jam(&mut self) {
        self.bail_always();
    }
}
