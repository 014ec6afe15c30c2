//! Writes kernels as Rust functions that are generic over the lane type.

use std::collections::{BTreeSet, HashMap};

use crate::program::{Kernel, MEMORY, OUTPUT, Program, slot};
use crate::symbol::{Operation, Place, Symbol};

/// A kernel is cut into functions of this many operations, since the compiler's time grows faster than a function does.
const OPERATIONS_PER_PART: usize = 700;

/// The source of all kernels, and the length of the memory that they need.
pub fn kernels(program: &Program) -> (String, usize) {
    let (mut source, mut memory_len) = (String::new(), program.memory_len);
    for kernel in &program.kernels {
        let mut scratch = Scratch::new(kernel, program.memory_len);
        source += &function(kernel, &mut scratch);
        memory_len = memory_len.max(scratch.end);
    }
    (source, memory_len)
}

/// The memory in which results wait for a later part of their kernel. Slots are reused, to stay in the cache.
struct Scratch {
    start: usize,
    end: usize,
    free: Vec<usize>,
    places: HashMap<usize, Place>,
}

impl Scratch {
    /// A result that the kernel stores anyway is stored at once, and waits there.
    /// No kernel stores twice in one place, or loads from it after working out what it will store there.
    fn new(kernel: &Kernel, start: usize) -> Self {
        let stored = kernel.operations.iter().rev().filter_map(|operation| match *operation {
            Operation::Store(place, Symbol::Result(result)) => Some((result, place)),
            _ => None,
        });
        Self { start, end: start, free: Vec::new(), places: stored.collect() }
    }

    fn claim(&mut self, result: usize) -> Place {
        let index = self.free.pop().unwrap_or(self.end);
        self.end = self.end.max(index + 1);
        self.places.insert(result, slot(index));
        slot(index)
    }
}

fn arguments(operation: &Operation) -> &[Symbol] {
    match operation {
        Operation::Load(_) => &[],
        Operation::Store(_, value) => std::slice::from_ref(value),
        Operation::Call(_, arguments) => arguments,
    }
}

/// For each operation, the last one that needs it. `None` if it leads to no store.
fn last_uses(operations: &[Operation]) -> Vec<Option<usize>> {
    let mut last_uses = vec![None; operations.len()];
    for (index, operation) in operations.iter().enumerate().rev() {
        if let Operation::Store(..) = operation {
            last_uses[index] = Some(index);
        }
        for argument in arguments(operation) {
            if let (&Symbol::Result(result), Some(_)) = (argument, last_uses[index]) {
                last_uses[result].get_or_insert(index);
            }
        }
    }
    last_uses
}

fn function(kernel: &Kernel, scratch: &mut Scratch) -> String {
    let last_uses = last_uses(&kernel.operations);
    let needed: Vec<_> = (0..last_uses.len()).filter(|&index| last_uses[index].is_some()).collect();
    let part_len = needed.len().div_ceil(needed.len().div_ceil(OPERATIONS_PER_PART));
    let (mut signature, mut passed) = (format!("{MEMORY}: &mut [V]"), MEMORY.to_string());
    let mut sized = String::new();
    for &(name, len) in &kernel.parameters {
        let (access, method) = if name == OUTPUT { ("mut ", "first_chunk_mut") } else { ("", "first_chunk") };
        signature += &format!(", {name}: &{access}[V]");
        passed += &format!(", {name}");
        sized += &format!("let {name} = {name}.{method}::<{len}>().unwrap();\n");
    }
    let (name, mut source, mut calls) = (&kernel.name, String::new(), String::new());
    for (number, part) in needed.chunks(part_len).enumerate() {
        let body = statements(kernel, part, &last_uses, scratch);
        calls += &format!("{name}_{number}({passed});\n");
        source += &format!(
            "#[inline(never)]\nfn {name}_{number}<V: Lanes>({signature}) {{\n\
             let {MEMORY} = {MEMORY}.first_chunk_mut::<{}>().unwrap();\n{sized}\
             {MEMORY}[0].vectorize(#[inline(always)] move || {{\nlet any: V = {MEMORY}[0];\n{body}}})\n}}\n",
            scratch.end
        );
    }
    source + &format!("pub fn {name}<V: Lanes>({signature}) {{\n{calls}}}\n")
}

/// The body of the function for one `part` of a kernel's operations.
fn statements(kernel: &Kernel, part: &[usize], last_uses: &[Option<usize>], scratch: &mut Scratch) -> String {
    let (first, last) = (part[0], part[part.len() - 1]);
    let element = |place: Place| format!("{}[{}]", place.array, place.index);
    let (mut body, mut finished) = (String::new(), BTreeSet::new());
    for &index in part {
        let operation = &kernel.operations[index];
        if matches!(*operation, Operation::Store(place, Symbol::Result(result)) if scratch.places[&result] == place)
        {
            continue;
        }
        let expression = |symbol: &Symbol| match *symbol {
            Symbol::Constant(bits) => format!("V::constant(any, {:?}f64)", f64::from_bits(bits)),
            Symbol::Input(place) => element(place),
            Symbol::Result(result) if result >= first => format!("x{result}"),
            Symbol::Result(result) => {
                let place = scratch.places[&result];
                let is_scratch = place.array == MEMORY && place.index >= scratch.start;
                finished.extend((is_scratch && last_uses[result] <= Some(last)).then_some(place.index));
                element(place)
            }
        };
        let arguments = arguments(operation).iter().map(expression).collect::<Vec<_>>().join(", ");
        body += &match operation {
            Operation::Load(place) => format!("let x{index} = {};\n", element(*place)),
            Operation::Store(place, _) => format!("{} = {arguments};\n", element(*place)),
            // Naming the right-hand side's type spares the compiler most of its inference.
            Operation::Call(method @ ("add" | "sub" | "mul" | "div"), _) => {
                format!(
                    "let x{index} = <V as {}{}<V>>::{method}({arguments});\n",
                    method[..1].to_uppercase(),
                    &method[1..]
                )
            }
            Operation::Call(method, _) => format!("let x{index} = V::{method}({arguments});\n"),
        };
        let stored = scratch.places.get(&index).copied();
        if let Some(place) = stored.or_else(|| (last_uses[index] > Some(last)).then(|| scratch.claim(index)))
        {
            body += &format!("{} = x{index};\n", element(place));
        }
    }
    scratch.free.extend(finished);
    body
}
