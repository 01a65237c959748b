//! Rewrites of a module as a whole: by LLVM's own passes, and of the command that compiles it.

use inkwell::targets::TargetTriple;
use kernelsmith_generator::{Program, Triple};
use kernelsmith_interpreter::raw::{self, Value};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::Rewriter;
use crate::{llvm, tables};

/// Passes that leave pointers and calls as they are, which a shader's logical addressing needs.
const PASSES_FOR_ALL: [&str; 12] = [
    "mem2reg",
    "adce",
    "sccp",
    "reassociate",
    "instsimplify",
    "scalarizer",
    "lower-switch",
    "break-crit-edges",
    "mergereturn",
    "loop-simplify",
    "lcssa",
    "simplifycfg",
];

/// These run at O2 too, so the backend has to take what they make.
const PASSES_FOR_KERNELS: [&str; 14] = [
    "sroa",
    "instcombine<no-verify-fixpoint>",
    "aggressive-instcombine",
    "vector-combine",
    "early-cse",
    "gvn",
    "dse",
    "memcpyopt",
    "jump-threading",
    "correlated-propagation",
    "loop-unroll",
    "loop(loop-rotate)",
    "loop(indvars)",
    "loop-mssa(licm)",
];

const MAX_PASSES: usize = 4;

impl Rewriter<'_, '_> {
    pub(super) fn inline(&mut self) -> Option<()> {
        let blocks = self.sites.functions.iter().flat_map(|function| function.blocks());
        let is_inlinable = |call: &Value| call.callee().is_some_and(|callee| self.sites.functions.contains(&callee));
        let calls: Vec<Value> = blocks.flat_map(Value::instructions).filter(is_inlinable).collect();
        let call = self.pick(&calls)?;
        self.build.add_attribute(call, "alwaysinline");
        llvm::run_passes(self.module, "always-inline");
        Some(())
    }

    pub(super) fn run_passes(&mut self) -> Option<()> {
        let for_kernels: &[&str] = if self.sites.is_shader { &[] } else { &PASSES_FOR_KERNELS };
        let (all, count) = ([&PASSES_FOR_ALL, for_kernels].concat(), self.rng.random_range(1..=MAX_PASSES));
        let passes: Vec<&str> = all.choose_multiple(self.rng, count).copied().collect();
        llvm::run_passes(self.module, &format!("function({})", passes.join(",")));
        Some(())
    }

    /// Turns on options and extensions that a generated program could have with any code.
    pub(super) fn add_options(&mut self) -> Option<()> {
        let target = raw::Module::new(self.module).target();
        let triple = Some(Triple::for_target(&target)).filter(|triple| triple.is_vulkan() == target.is_logical())?;
        let (drawn, before) = (Program::any_flags(triple, self.rng.random(), self.dialect), self.flags.clone());
        // The user may have turned one off on purpose.
        let is_named = |new: &String| before.extensions.iter().any(|old| old == "all" || old.get(1..) == new.get(1..));
        self.flags.extensions.extend(drawn.extensions.into_iter().filter(|new| !is_named(new)));
        self.flags.switches.extend(drawn.switches);
        (*self.flags != before).then_some(())
    }

    /// An earlier version may lack what a builtin or an extension needs, so only plain code goes back.
    pub(super) fn change_version(&mut self) -> Option<()> {
        let module = raw::Module::new(self.module);
        let is_plain =
            |global: Value| !global.is_declaration() || global.intrinsic().is_some() && tables::only_computes(global);
        let is_described = |global: Value| !global.metadata_kinds().is_empty();
        let may_go_back = self.flags.extensions.is_empty()
            && !module.metadata_names().iter().any(|name| name.starts_with("spirv."))
            && module.functions().chain(module.variables()).all(|global| is_plain(global) && !is_described(global));
        let (target, own) = (module.target(), module.target().minor_versions()[0]);
        let others = target.minor_versions_to_try().filter(|&minor| minor > own || minor < own && may_go_back);
        let minor = self.pick(&others.collect::<Vec<_>>())?;
        self.module.set_triple(&TargetTriple::create(target.with_version(minor).triple()));
        Some(())
    }
}
