//! The meaning of every instruction, as ALE gives it. No other code knows what an opcode does.

use super::Register::{self, A, Carry, Decimal, Interrupt, Overflow, Result, Stack, X, Y};
use super::opcodes::Operation::{self, *};
use super::opcodes::{Access, Mode, Opcode, branch_target};
use super::{Datapath, Word};

const STACK_PAGE: u32 = 0x100;
const BREAK_VECTOR: u32 = 0xfffe;
/// The bits of `Register::Result` that stand for N, and those that stand for "not Z".
const NEGATIVE: u32 = 0x180;
const NOT_ZERO: u32 = 0xff;

/// Runs the instruction at `pc`, whose bytes are `code`, first byte lowest. Bytes past its end are ignored.
/// Given a constant `opcode`, this folds down to that one instruction.
#[inline(always)]
pub(crate) fn execute<D: Datapath>(cpu: &mut D, opcode: Opcode, pc: u32, code: u32) {
    let Opcode { operation, mode, access, length, cycles } = opcode;
    let operand = code >> 8 & ((1 << (8 * (length - 1))) - 1);
    let next = (pc + length) & 0xffff;
    cpu.spend(cycles.into());
    cpu.jump(next.into());
    match (access, mode) {
        (Access::Read, Mode::Immediate) => consume(cpu, operation, operand.into()),
        (Access::Read, _) => {
            let place = locate(cpu, mode, operand);
            cpu.spend(place.crossed_page);
            let value = cpu.read(place.address, place.bus);
            consume(cpu, operation, value);
        }
        (Access::Write, _) => {
            let place = locate(cpu, mode, operand);
            let value = produce(cpu, operation, place.address);
            cpu.write(place.address, value, false);
        }
        (Access::Modify, Mode::Implied) => {
            let old = cpu.get(A);
            let new = modify(cpu, operation, old);
            cpu.set(A, new);
        }
        (Access::Modify, _) => {
            let place = locate(cpu, mode, operand);
            let old = cpu.read(place.address, place.bus);
            let new = modify(cpu, operation, old);
            cpu.write(place.address, new, false);
        }
        (Access::None, Mode::Relative) => branch(cpu, operation, next, operand),
        (Access::None, _) if cycles == 2 => between_registers(cpu, operation),
        (Access::None, _) => control(cpu, operation, mode, code & 0xff, next, operand),
    }
}

struct Place<W> {
    address: W,
    /// The last byte read on the way.
    bus: W,
    /// 1 if indexing carried into the high byte.
    crossed_page: W,
}

#[inline(always)]
fn locate<D: Datapath>(cpu: &mut D, mode: Mode, operand: u32) -> Place<D::Word> {
    let index = match mode {
        Mode::ZeroPageX | Mode::AbsoluteX | Mode::IndirectX => cpu.get(X),
        Mode::ZeroPageY | Mode::AbsoluteY | Mode::IndirectY => cpu.get(Y),
        _ => 0.into(),
    };
    let ((low, high), index) = match mode {
        Mode::ZeroPage | Mode::ZeroPageX | Mode::ZeroPageY => {
            return Place { address: (index + operand) & 0xff, bus: operand.into(), crossed_page: 0.into() };
        }
        // In ALE a pointer at $FF takes its high byte from $100.
        Mode::IndirectX => {
            let pointer = (index + operand) & 0xff;
            (read_pair(cpu, pointer, pointer + 1, operand.into()), 0.into())
        }
        Mode::IndirectY => (read_pair(cpu, operand.into(), (operand + 1).into(), operand.into()), index),
        _ => (((operand & 0xff).into(), (operand >> 8).into()), index),
    };
    let offset = low + index;
    Place { address: ((high << 8) + offset) & 0xffff, bus: high, crossed_page: offset >> 8 }
}

#[inline(always)]
fn read_pair<D: Datapath>(cpu: &mut D, first: D::Word, second: D::Word, bus: D::Word) -> (D::Word, D::Word) {
    let low = cpu.read(first, bus);
    (low, cpu.read(second, low))
}

/// Sets a register, and N and Z from it.
#[inline(always)]
fn load<D: Datapath>(cpu: &mut D, register: Register, value: D::Word) {
    cpu.set(register, value);
    cpu.set(Result, value);
}

/// The operations that read a value.
#[inline(always)]
fn consume<D: Datapath>(cpu: &mut D, operation: Operation, value: D::Word) {
    let (a, x, y) = (cpu.get(A), cpu.get(X), cpu.get(Y));
    match operation {
        Lda => load(cpu, A, value),
        Ldx => load(cpu, X, value),
        Ldy => load(cpu, Y, value),
        And => load(cpu, A, a & value),
        Ora => load(cpu, A, a | value),
        Eor => load(cpu, A, a ^ value),
        Adc | Sbc if cpu.in_decimal_mode() => decimal_arithmetic(cpu, operation, value),
        Adc => add(cpu, value),
        Sbc => add(cpu, value ^ 0xff),
        Cmp => compare(cpu, a, value),
        Cpx => compare(cpu, x, value),
        Cpy => compare(cpu, y, value),
        Bit => {
            cpu.set(Result, (a & value) | ((value & 0x80) << 1));
            cpu.set(Overflow, (value >> 6) & 1);
        }
        Nop => {}
        _ => consume_undocumented(cpu, operation, value),
    }
}

#[inline(always)]
fn consume_undocumented<D: Datapath>(cpu: &mut D, operation: Operation, value: D::Word) {
    let (a, x) = (cpu.get(A), cpu.get(X));
    match operation {
        Lax | Lxa | Las => {
            let value = match operation {
                Lxa => (a | 0xee) & value,
                Las => cpu.get(Stack) & value,
                _ => value,
            };
            if operation == Las {
                cpu.set(Stack, value);
            }
            cpu.set(X, value);
            load(cpu, A, value);
        }
        Ane => load(cpu, A, (a | 0xee) & x & value),
        Anc => {
            load(cpu, A, a & value);
            cpu.set(Carry, (a & value) >> 7);
        }
        Alr => {
            cpu.set(Carry, a & value & 1);
            load(cpu, A, (a & value) >> 1);
        }
        Arr => and_then_rotate(cpu, a & value),
        Sbx => {
            compare(cpu, a & x, value);
            let difference = cpu.get(Result);
            cpu.set(X, difference);
        }
        _ => unreachable!("not an operation that reads"),
    }
}

#[inline(always)]
fn compare<D: Datapath>(cpu: &mut D, register: D::Word, value: D::Word) {
    let difference = register + 0x100 - value;
    cpu.set(Carry, difference >> 8);
    cpu.set(Result, difference & 0xff);
}

#[inline(always)]
fn add<D: Datapath>(cpu: &mut D, value: D::Word) {
    let sum = cpu.get(A) + value + cpu.get(Carry);
    finish_arithmetic(cpu, value, sum & 0xff, sum >> 8);
}

/// ALE's decimal mode is not the chip's: it converts to binary and back, with nibbles above 9 at face value.
#[inline(always)]
fn decimal_arithmetic<D: Datapath>(cpu: &mut D, operation: Operation, value: D::Word) {
    let binary = |bcd: D::Word| (bcd >> 4) * 10 + (bcd & 15);
    let (a, carry) = (cpu.get(A), cpu.get(Carry));
    let (result, carry) = if operation == Adc {
        let sum = binary(a) + binary(value) + carry;
        ((sum & 0xff) % 100, sum.at_least(100.into()))
    } else {
        ((binary(a) + carry + 199 - binary(value)) % 100, (a + carry).at_least(value + 1))
    };
    finish_arithmetic(cpu, value, ((result / 10) << 4) | (result % 10), carry);
}

#[inline(always)]
fn finish_arithmetic<D: Datapath>(cpu: &mut D, value: D::Word, result: D::Word, carry: D::Word) {
    let a = cpu.get(A);
    cpu.set(Overflow, ((a ^ result) & (value ^ result)) >> 7);
    cpu.set(Carry, carry);
    load(cpu, A, result);
}

#[inline(always)]
fn and_then_rotate<D: Datapath>(cpu: &mut D, value: D::Word) {
    let rotated = (value >> 1) | (cpu.get(Carry) << 7);
    load(cpu, A, rotated);
    cpu.set(Overflow, ((value ^ rotated) >> 6) & 1);
    if cpu.in_decimal_mode() {
        let needs_fixing = |digit: D::Word| (digit + (digit & 1)).at_least(6.into());
        let low = (rotated + needs_fixing(value & 15) * 6) & 15;
        let carry = needs_fixing(value >> 4);
        cpu.set(A, ((rotated + carry * 0x60) & 0xf0) | low);
        cpu.set(Carry, carry);
    } else {
        cpu.set(Carry, value >> 7);
    }
}

/// The operations that store a value at `address`.
#[inline(always)]
fn produce<D: Datapath>(cpu: &mut D, operation: Operation, address: D::Word) -> D::Word {
    let (a, x, y) = (cpu.get(A), cpu.get(X), cpu.get(Y));
    if operation == Shs {
        cpu.set(Stack, a & x);
    }
    match operation {
        Sta => a,
        Stx => x,
        Sty => y,
        Sax => a & x,
        Sha | Shs => a & x & ((address >> 8) + 1),
        Shx => x & ((address >> 8) + 1),
        Shy => y & ((address >> 8) + 1),
        _ => unreachable!("not an operation that writes"),
    }
}

/// The operations that change a value in place. The undocumented ones go on to use the new value.
#[inline(always)]
fn modify<D: Datapath>(cpu: &mut D, operation: Operation, old: D::Word) -> D::Word {
    let carry = cpu.get(Carry);
    let (new, carry) = match operation {
        Asl | Slo => ((old << 1) & 0xff, old >> 7),
        Rol | Rla => (((old << 1) & 0xff) | carry, old >> 7),
        Lsr | Sre => (old >> 1, old & 1),
        Ror | Rra => ((old >> 1) | (carry << 7), old & 1),
        Inc | Isc => ((old + 1) & 0xff, carry),
        Dec | Dcp => ((old + 0xff) & 0xff, carry),
        _ => unreachable!("not an operation that modifies"),
    };
    cpu.set(Carry, carry);
    cpu.set(Result, new);
    let second = match operation {
        Slo => Ora,
        Rla => And,
        Sre => Eor,
        Rra => Adc,
        Isc => Sbc,
        Dcp => Cmp,
        _ => return new,
    };
    consume(cpu, second, new);
    new
}

#[inline(always)]
fn branch<D: Datapath>(cpu: &mut D, operation: Operation, next: u32, operand: u32) {
    let test = match operation {
        Bmi | Bpl => cpu.get(Result) & NEGATIVE,
        Bne | Beq => cpu.get(Result) & NOT_ZERO,
        Bcs | Bcc => cpu.get(Carry),
        _ => cpu.get(Overflow),
    };
    let target = branch_target(next, operand);
    let crossed_page = u32::from(target >> 8 != next >> 8);
    cpu.branch(test, matches!(operation, Bmi | Bne | Bcs | Bvs), target, 1 + crossed_page);
}

#[inline(always)]
fn between_registers<D: Datapath>(cpu: &mut D, operation: Operation) {
    let (a, x, y) = (cpu.get(A), cpu.get(X), cpu.get(Y));
    match operation {
        Tax => load(cpu, X, a),
        Tay => load(cpu, Y, a),
        Txa => load(cpu, A, x),
        Tya => load(cpu, A, y),
        Txs => cpu.set(Stack, x),
        Tsx => {
            let stack = cpu.get(Stack);
            load(cpu, X, stack);
        }
        Inx => load(cpu, X, (x + 1) & 0xff),
        Iny => load(cpu, Y, (y + 1) & 0xff),
        Dex => load(cpu, X, (x + 0xff) & 0xff),
        Dey => load(cpu, Y, (y + 0xff) & 0xff),
        Clc | Sec => cpu.set(Carry, u32::from(operation == Sec).into()),
        Cld | Sed => cpu.set(Decimal, u32::from(operation == Sed).into()),
        Cli | Sei => cpu.set(Interrupt, u32::from(operation == Sei).into()),
        Clv => cpu.set(Overflow, 0.into()),
        Nop => {}
        _ => unreachable!("not an operation between registers"),
    }
}

/// Jumps, calls and the stack. `byte` is the opcode, which is what the bus holds at first.
#[inline(always)]
fn control<D: Datapath>(cpu: &mut D, operation: Operation, mode: Mode, byte: u32, next: u32, operand: u32) {
    match operation {
        Jam => cpu.jam(),
        Jmp if mode == Mode::Absolute => cpu.jump(operand.into()),
        Jmp => {
            let second = (operand & 0xff00) | ((operand + 1) & 0xff);
            let (low, high) = read_pair(cpu, operand.into(), second.into(), (operand >> 8).into());
            cpu.jump((high << 8) | low);
        }
        Jsr => {
            read_stack(cpu, (operand & 0xff).into());
            push_address(cpu, (next + 0xffff) & 0xffff);
            cpu.jump(operand.into());
        }
        Brk => {
            push_address(cpu, next);
            let status = status(cpu);
            push(cpu, status, true);
            cpu.set(Interrupt, 1.into());
            let (low, high) = read_pair(cpu, BREAK_VECTOR.into(), (BREAK_VECTOR + 1).into(), status);
            cpu.jump((high << 8) | low);
        }
        Pha | Php => {
            let value = if operation == Pha { cpu.get(A) } else { status(cpu) };
            push(cpu, value, false);
        }
        _ => {
            let bus = read_stack(cpu, byte.into());
            let first = pull(cpu, bus);
            match operation {
                Pla => load(cpu, A, first),
                Plp => set_status(cpu, first),
                Rts => {
                    let high = pull(cpu, first);
                    cpu.read((high << 8) | first, high);
                    cpu.jump((((high << 8) | first) + 1) & 0xffff);
                }
                _ => {
                    set_status(cpu, first);
                    let low = pull(cpu, first);
                    let high = pull(cpu, low);
                    cpu.jump((high << 8) | low);
                }
            }
        }
    }
}

#[inline(always)]
fn read_stack<D: Datapath>(cpu: &mut D, bus: D::Word) -> D::Word {
    let address = cpu.get(Stack) + STACK_PAGE;
    cpu.read(address, bus)
}

#[inline(always)]
fn pull<D: Datapath>(cpu: &mut D, bus: D::Word) -> D::Word {
    let stack = (cpu.get(Stack) + 1) & 0xff;
    cpu.set(Stack, stack);
    read_stack(cpu, bus)
}

#[inline(always)]
fn push<D: Datapath>(cpu: &mut D, value: D::Word, follows_write: bool) {
    let stack = cpu.get(Stack);
    cpu.write(stack + STACK_PAGE, value, follows_write);
    cpu.set(Stack, (stack + 0xff) & 0xff);
}

#[inline(always)]
fn push_address<D: Datapath>(cpu: &mut D, address: u32) {
    push(cpu, (address >> 8).into(), false);
    push(cpu, (address & 0xff).into(), true);
}

#[inline(always)]
fn status<D: Datapath>(cpu: &mut D) -> D::Word {
    let result = cpu.get(Result);
    let negative = (result | (result >> 1)) & 0x80;
    let zero = (result & NOT_ZERO).at_least(1.into()) ^ 1;
    let others = (cpu.get(Overflow) << 6) | (cpu.get(Decimal) << 3) | (cpu.get(Interrupt) << 2);
    negative | others | (zero << 1) | cpu.get(Carry) | 0x30
}

#[inline(always)]
fn set_status<D: Datapath>(cpu: &mut D, status: D::Word) {
    cpu.set(Result, ((status & 0x80) << 1) | ((status & 2) ^ 2));
    cpu.set(Overflow, (status >> 6) & 1);
    cpu.set(Decimal, (status >> 3) & 1);
    cpu.set(Interrupt, (status >> 2) & 1);
    cpu.set(Carry, status & 1);
}
