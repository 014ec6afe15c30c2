//! Cranelift, and the executable memory that it fills.

use std::cell::RefCell;

use cranelift_codegen::Context;
use cranelift_codegen::ir::Signature;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};

use super::abi;
use super::emitter::build_region;
use super::region::Region;
use super::value::Builder;

/// The largest page of the systems that we run on. Each function is counted as taking whole pages.
const PAGE: usize = if cfg!(target_arch = "x86_64") { 4096 } else { 16384 };

/// Every method returns `None` if the system refuses, as it may when asked for executable memory.
pub(super) struct Compiler {
    /// Only `drop` takes it.
    module: Option<JITModule>,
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
        let module = Some(JITModule::new(JITBuilder::with_isa(target, default_libcall_names())));
        let mut compiler = Self { module, enter: 0, exit: 0, size: 0, scratch: None };
        compiler.enter = compiler
            .compile(abi::signature(native, 2, 0), |code| abi::build_enter(&mut code.borrow_mut()))?;
        compiler.exit =
            compiler.compile(abi::region_signature(), |code| abi::build_exit(&mut code.borrow_mut()))?;
        Some(compiler)
    }

    /// Returns the address of the region's code.
    pub fn translate(&mut self, region: &Region) -> Option<usize> {
        let (exit, native) = (self.exit, self.module.as_ref()?.isa().default_call_conv());
        self.compile(abi::region_signature(), |code| build_region(code, region, exit, native))
    }

    pub fn rest(&mut self) {
        self.scratch = None;
    }

    fn compile(&mut self, signature: Signature, build: impl FnOnce(&Builder)) -> Option<usize> {
        let module = self.module.as_mut()?;
        let (context, frontend) =
            self.scratch.get_or_insert_with(|| (Context::new(), FunctionBuilderContext::new()));
        let id: FuncId = module.declare_anonymous_function(&signature).ok()?;
        context.clear();
        context.func.signature = signature;
        let code = RefCell::new(FunctionBuilder::new(&mut context.func, frontend));
        build(&code);
        let mut code = code.into_inner();
        code.seal_all_blocks();
        code.finalize(module.target_config());
        let defined = module.define_function(id, context);
        debug_assert!(!matches!(defined, Err(cranelift_module::ModuleError::Compilation(_))), "{defined:?}");
        defined.ok()?;
        self.size += context.compiled_code()?.code_buffer().len().next_multiple_of(PAGE);
        module.finalize_definitions().ok()?;
        Some(module.get_finalized_function(id).expose_provenance())
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            // SAFETY: code is entered only by `Translator::run`, which borrows the `Shared` that owns the compiler,
            // and a compiler whose code has been published is dropped only with that `Shared`.
            unsafe { module.free_memory() };
        }
    }
}
