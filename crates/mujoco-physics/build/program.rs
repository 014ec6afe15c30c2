//! A model's kernels, and the memory through which they talk to each other and to the engine.

use std::ops::Range;

use crate::symbol::{Operation, Place, Symbol, record};

/// The array that every kernel gets.
pub const MEMORY: &str = "memory";
/// The array in which a kernel may return a vector.
pub const OUTPUT: &str = "output";

/// A function without branches or loops.
pub struct Kernel {
    pub name: String,
    /// The names and lengths of the arrays that it takes after the memory.
    pub parameters: Vec<(&'static str, usize)>,
    pub operations: Vec<Operation>,
}

#[derive(Default)]
pub struct Program {
    pub kernels: Vec<Kernel>,
    /// How many numbers of the memory have been given out.
    pub memory_len: usize,
}

impl Program {
    pub fn allocate(&mut self, len: usize) -> Range<usize> {
        self.memory_len += len;
        self.memory_len - len..self.memory_len
    }

    /// Stores `values` for the engine to read.
    pub fn publish(&mut self, values: impl IntoIterator<Item = Symbol>) -> Range<usize> {
        let values: Vec<_> = values.into_iter().collect();
        let range = self.allocate(values.len());
        write(&range, values);
        range
    }

    /// The symbol by which later kernels know `value`. A constant takes no memory, and folds there too.
    pub fn keep(&mut self, value: Symbol) -> Symbol {
        if value.value().is_some() { value } else { read(&self.publish([value]))[0] }
    }

    /// Records `body` as a kernel.
    pub fn kernel<T>(
        &mut self,
        name: &str,
        parameters: &[(&'static str, usize)],
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (operations, returned) = record(|| body(self));
        self.kernels.push(Kernel { name: name.to_string(), parameters: parameters.to_vec(), operations });
        returned
    }

    /// Records a function from one vector to another of the same length.
    pub fn vector_kernel(&mut self, name: &str, len: usize, body: impl FnOnce(Vec<Symbol>) -> Vec<Symbol>) {
        self.kernel(name, &[("input", len), (OUTPUT, len)], |_| output(body(input("input", len))));
    }
}

pub fn slot(index: usize) -> Place {
    Place { array: MEMORY, index }
}

pub fn read(range: &Range<usize>) -> Vec<Symbol> {
    range.clone().map(|index| Symbol::Input(slot(index))).collect()
}

pub fn write(range: &Range<usize>, values: impl IntoIterator<Item = Symbol>) {
    range.clone().zip(values).for_each(|(index, value)| slot(index).store(value));
}

pub fn input(array: &'static str, len: usize) -> Vec<Symbol> {
    (0..len).map(|index| Symbol::Input(Place { array, index })).collect()
}

pub fn output(values: Vec<Symbol>) {
    values.into_iter().enumerate().for_each(|(index, value)| Place { array: OUTPUT, index }.store(value));
}
