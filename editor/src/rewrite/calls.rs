//! Rewrites of the calls of builtins, which are what sets most tests apart.

use kernelsmith_interpreter::raw::{TypeKind, Value};

use super::Rewriter;
use super::sites::Use;
use crate::tables;

impl<'m> Rewriter<'m, '_> {
    /// Tests often drop a result, and the backend then drops the code for it before anything can judge that.
    pub(super) fn use_result(&mut self) -> Option<()> {
        let places = self.sites.places();
        let is_dropped = |it: Value| self.sites.is_data(it.ty()) && !it.is_used() && it.successors().is_empty();
        let pairs: Vec<&[Value]> = places.windows(2).filter(|pair| is_dropped(pair[0])).collect();
        let &[result, next] = self.pick(&pairs)? else { return None };
        self.build.move_before(next);
        self.build.store(self.build.variable(result.ty()), result, true);
        Some(())
    }

    /// Moves a builtin's call into a function of its own, where its constant arguments stay as they are.
    pub(super) fn wrap_call(&mut self) -> Option<()> {
        // In a shader the function would need a convergence token. An intrinsic may be about the function that it is in.
        let is_builtin = |call: &Value| !self.sites.is_shader && tables::has_builtin(*call);
        let calls: Vec<Value> = self.sites.places().into_iter().filter(is_builtin).collect();
        let call = self.pick(&calls)?;
        let gives_data = call.ty().kind() == TypeKind::LLVMVoidTypeKind || self.sites.is_data(call.ty());
        let is_own = |site: &Use| site.user == call && !site.value.is_constant() || site.value == call;
        if !gives_data
            || !call.bundles().is_empty()
            || !self.sites.all_uses().filter(is_own).all(|it| self.sites.can_be_stored(it))
        {
            return None;
        }

        let passed: Vec<(Value, u32)> =
            call.arguments().into_iter().zip(0..).filter(|(it, _)| !it.is_constant()).collect();
        let types: Vec<_> = passed.iter().map(|(argument, _)| argument.ty()).collect();
        let function = self.build.begin_function(c"wrapper", call.ty(), &types);
        self.build.add_attribute(function, "convergent");
        let copy = self.build.copy(call);
        for (&(_, index), parameter) in passed.iter().zip(function.parameters()) {
            self.build.set_operand(copy, index, parameter);
        }
        self.build.ret(Some(copy).filter(|it| it.ty().kind() != TypeKind::LLVMVoidTypeKind));
        let arguments: Vec<Value> = passed.into_iter().map(|(argument, _)| argument).collect();
        let wrapped = self.call_from(call, function, &arguments);
        self.build.replace(call, wrapped);
        Some(())
    }
}
