//! Runs instructions one by one.

use super::instructions::execute;
use super::opcodes::Opcode;
use super::{Cpu, Datapath, Register};
use crate::board::Board;

/// The CPU's state is copied here so that it can stay in machine registers.
struct Interpreter<'a> {
    cpu: Cpu,
    cycle: u32,
    budget: u32,
    may_be_waiting: bool,
    board: &'a mut Board,
}

/// Runs until the frame ends, or until `stops` says so. That is asked after each instruction, and is given the board,
/// the address of the instruction and the CPU. The board must have some budget left.
#[inline(always)]
pub(crate) fn interpret(board: &mut Board, stops: impl Fn(&Board, u32, &Cpu) -> bool) {
    let (cpu, cycle, budget) = (board.machine.cpu, board.machine.cycle, board.budget);
    let mut this = Interpreter { cpu, cycle, budget, may_be_waiting: false, board };
    loop {
        let pc = this.cpu.pc;
        let code = this.board.fetch(pc, this.cycle);
        this.budget -= 1;
        seq_macro::seq!(BYTE in 0..=255 {
            match code as u8 {
                #(BYTE => execute(&mut this, const { Opcode::decode(BYTE) }, pc, code),)*
            }
        });
        if this.may_be_waiting {
            this.may_be_waiting = false;
            let (cycles, instructions) = this.board.idle_time(this.cpu.pc, this.cycle, this.budget);
            this.cycle += cycles;
            this.budget -= instructions;
        }
        if this.budget == 0 || stops(this.board, pc, &this.cpu) {
            break;
        }
    }
    (this.board.machine.cpu, this.board.machine.cycle, this.board.budget) =
        (this.cpu, this.cycle, this.budget);
}

impl Datapath for Interpreter<'_> {
    type Word = u32;

    #[inline(always)]
    fn get(&mut self, register: Register) -> u32 {
        self.cpu[register]
    }

    #[inline(always)]
    fn set(&mut self, register: Register, value: u32) {
        self.cpu[register] = value;
    }

    #[inline(always)]
    fn in_decimal_mode(&self) -> bool {
        self.cpu[Register::Decimal] != 0
    }

    #[inline(always)]
    fn spend(&mut self, cycles: u32) {
        self.cycle += cycles;
    }

    #[inline(always)]
    fn read(&mut self, address: u32, bus: u32) -> u32 {
        self.board.read(address, bus as u8, self.cycle).into()
    }

    #[inline(always)]
    fn write(&mut self, address: u32, value: u32, follows_write: bool) {
        if !self.board.write_plain(address, value as u8, self.cycle) {
            self.cycle = self.board.write_device(address, value as u8, self.cycle, follows_write);
            if self.board.frame_ended {
                self.budget = 0;
            }
        }
    }

    #[inline(always)]
    fn jump(&mut self, target: u32) {
        self.cpu.pc = target;
    }

    #[inline(always)]
    fn branch(&mut self, test: u32, when: bool, target: u32, cycles: u32) {
        if (test != 0) == when {
            self.may_be_waiting = target + crate::timer::WAIT_LOOP_LENGTH == self.cpu.pc;
            self.cycle += cycles;
            self.cpu.pc = target;
        }
    }

    #[inline(always)]
    fn jam(&mut self) {
        self.board.machine.jammed = true;
        self.budget = 0;
    }
}
