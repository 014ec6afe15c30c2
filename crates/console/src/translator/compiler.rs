//! Cranelift, and the executable memory that it fills.

use std::cell::RefCell;

use cranelift_codegen::Context;
use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider, SystemMemoryProvider};

use super::abi;
use super::emitter::build_region;
use super::region::Region;
use super::value::Builder;

/// The largest page of the systems that we run on. Each function is counted as taking whole pages.
const PAGE: usize = if cfg!(target_arch = "x86_64") { 4096 } else { 16384 };

/// Every method returns `None` if the system refuses, as it may when asked for executable memory.
pub(super) struct Compiler {
    target: OwnedTargetIsa,
    /// Used without a `JITModule`, which reads an environment variable for every function. On our thread that could
    /// crash a program that is setting one.
    memory: SystemMemoryProvider,
    /// The address of the `abi::Enter` function.
    pub enter: usize,
    /// The address of the region that returns to Rust.
    pub exit: usize,
    /// An upper bound on the executable memory in use.
    pub size: usize,
    /// Cranelift's working memory, which is kept only while there is work.
    scratch: Option<(Context, FunctionBuilderContext)>,
}

impl Compiler {
    pub fn new() -> Option<Self> {
        let mut flags = settings::builder();
        flags.set("opt_level", "speed").ok()?;
        flags.set("enable_verifier", if cfg!(test) { "true" } else { "false" }).ok()?;
        flags.set("unwind_info", "false").ok()?;
        // Cranelift's tail calls need it.
        flags.set("preserve_frame_pointers", "true").ok()?;
        let target = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        if target.pointer_bits() != 64 {
            return None;
        }
        let native = target.default_call_conv();
        let mut compiler =
            Self { target, memory: SystemMemoryProvider::new(), enter: 0, exit: 0, size: 0, scratch: None };
        compiler.enter = compiler
            .compile(abi::signature(native, 2, 0), |code| abi::build_enter(&mut code.borrow_mut()))?;
        compiler.exit =
            compiler.compile(abi::region_signature(), |code| abi::build_exit(&mut code.borrow_mut()))?;
        Some(compiler)
    }

    /// Returns the address of the region's code.
    pub fn translate(&mut self, region: &Region) -> Option<usize> {
        let (exit, native) = (self.exit, self.target.default_call_conv());
        self.compile(abi::region_signature(), |code| build_region(code, region, exit, native))
    }

    pub fn rest(&mut self) {
        self.scratch = None;
    }

    fn compile(&mut self, signature: Signature, build: impl FnOnce(&Builder)) -> Option<usize> {
        let (context, frontend) =
            self.scratch.get_or_insert_with(|| (Context::new(), FunctionBuilderContext::new()));
        context.clear();
        context.func.signature = signature;
        let code = RefCell::new(FunctionBuilder::new(&mut context.func, frontend));
        build(&code);
        let mut code = code.into_inner();
        code.seal_all_blocks();
        code.finalize(self.target.frontend_config());
        let compiled = context.compile(&*self.target, &mut Default::default());
        debug_assert!(compiled.is_ok(), "{compiled:?}");
        // Every address in the code is a constant, so there is nothing to relocate.
        let bytes = compiled.ok().filter(|compiled| compiled.buffer.relocs().is_empty())?.code_buffer();
        let start = self.memory.allocate(bytes.len(), 64, JITMemoryKind::Executable).ok()?;
        // SAFETY: `start` is a new, writable allocation of this length.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.size += bytes.len().next_multiple_of(PAGE);
        self.memory.finalize(BranchProtection::None).ok()?;
        Some(start.expose_provenance())
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        // SAFETY: code is entered only by `Translator::run`, which borrows the `Shared` that owns the compiler, and a
        // compiler whose code has been published is dropped only with that `Shared`.
        unsafe { self.memory.free_memory() };
    }
}
