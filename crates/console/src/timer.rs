//! The RIOT's interval timer, and the loops in which games wait for it.

use serde::{Deserialize, Serialize};

use crate::cpu::opcodes::{Mode, Opcode, Operation, branch_target};
use crate::device::Device;

/// Times are cycles since the start of the frame's line 0, so they turn negative as frames pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timer {
    value: u8,
    /// The interval is 2 to this power.
    shift: u8,
    written: i64,
    /// How late the read was that acknowledged the expiry. ALE counts on slowly from there.
    acknowledged: Option<u8>,
}

impl Timer {
    /// The low two bits of `address` choose the interval.
    pub fn new(address: u32, value: u8, cycle: u32) -> Self {
        Self { value, shift: [0, 3, 6, 10][address as usize & 3], written: cycle.into(), acknowledged: None }
    }

    fn elapsed(&self, cycle: u32) -> i64 {
        i64::from(cycle) - self.written - 1
    }

    fn duration(&self) -> i64 {
        i64::from(self.value) << self.shift
    }

    /// INTIM.
    pub fn read(&mut self, cycle: u32) -> u8 {
        let elapsed = self.elapsed(cycle);
        let overdue = elapsed - self.duration();
        if overdue > 0 && self.acknowledged.is_none() {
            self.acknowledged = Some((overdue + 1) as u8);
        }
        let count = i64::from(self.value) - (elapsed >> self.shift);
        match self.acknowledged {
            Some(late) => (count - i64::from(late)) as u8,
            None if overdue < 0 => (count - 1) as u8,
            None => 0xff,
        }
    }

    /// TIMINT.
    pub fn flag(&self, cycle: u32) -> u8 {
        if self.elapsed(cycle) >= self.duration() && self.acknowledged.is_none() { 0x80 } else { 0 }
    }

    pub fn rebase(&mut self, cycles: u32) {
        self.written -= i64::from(cycles);
    }

    pub fn is_valid(&self, cycle: u32) -> bool {
        self.shift <= 10 && (i64::MIN / 2..=cycle.into()).contains(&self.written)
    }

    /// How many whole turns of `wait`, starting at `cycle`, are sure to go round again.
    pub fn idle_turns(&self, wait: WaitLoop, cycle: u32) -> u32 {
        let intervals = match wait.until {
            Until::Zero => i64::from(self.value) - 1,
            Until::Negative if self.read_would_be_negative(cycle) => 0,
            Until::Negative | Until::Flag => i64::from(self.value),
        };
        let left = (intervals << self.shift) - self.elapsed(cycle).max(0) - 1;
        (left.max(0) as u32) / wait.cycles
    }

    fn read_would_be_negative(&self, cycle: u32) -> bool {
        i64::from(self.value) - 1 - (self.elapsed(cycle) >> self.shift) >= 0x80
    }
}

/// In bytes: an absolute read and a branch back to it.
pub(crate) const WAIT_LOOP_LENGTH: u32 = 5;

#[derive(Clone, Copy)]
enum Until {
    Zero,
    Negative,
    Flag,
}

/// A two-instruction loop that polls the timer. Each turn overwrites all that the turn before did, so all but the
/// last can be skipped.
#[derive(Clone, Copy)]
pub(crate) struct WaitLoop {
    until: Until,
    /// The time of one turn.
    pub cycles: u32,
}

impl WaitLoop {
    pub fn recognise(pc: u32, code: &[u8]) -> Option<Self> {
        use Operation::{Beq, Bit, Bne, Bpl, Lda, Ldx, Ldy};
        let &[read, low, high, branch, offset, ..] = code else { return None };
        let (address, next) = (u32::from(u16::from_le_bytes([low, high])), pc + WAIT_LOOP_LENGTH);
        if Device::at(address) != Device::Riot || address & 4 == 0 || branch_target(next, offset.into()) != pc
        {
            return None;
        }
        let (read, branch) = (Opcode::decode(read), Opcode::decode(branch));
        let reads_flag = address & 1 != 0;
        let until = match (read.operation, branch.operation, reads_flag) {
            _ if read.mode != Mode::Absolute => return None,
            (Lda | Ldx | Ldy, Bne, false) => Until::Zero,
            (Lda | Ldx | Ldy | Bit, Bpl, false) => Until::Negative,
            (Lda | Ldx | Ldy | Bit, Bpl | Beq, true) => Until::Flag,
            _ => return None,
        };
        Some(Self { until, cycles: read.cycles + branch.cycles + 1 + u32::from(pc >> 8 != next >> 8) })
    }
}
