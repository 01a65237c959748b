//! Puts a fragment from the generator between a value and its use.

use inkwell::module::Module;
use kernelsmith_generator::{Program, Triple};
use kernelsmith_interpreter::raw::{self, Opcode, Value};
use rand::Rng;

use super::Rewriter;
use super::sites::{Use, everyday_type};

impl<'m> Rewriter<'m, '_> {
    pub(super) fn weave(&mut self, Use { user, value, .. }: Use<'m>) -> Option<Value<'m>> {
        let (module, ty) = (raw::Module::new(self.module), everyday_type(value.ty())?);
        // The tables know no logical target but Vulkan.
        if self.sites.is_shader && module.target().vulkan_environment().is_none() {
            return None;
        }
        let name = (0..).map(|number| format!("woven{number}")).find(|name| named(module, name).is_none())?;
        let fragment =
            Program::fragment(Triple::for_target(&module.target()), ty, &name, self.rng.random(), self.dialect)?;
        let fragment = fragment.lower(self.context);
        if !self.can_link(&fragment) {
            return None;
        }
        fragment.set_triple(&self.module.get_triple());
        fragment.set_data_layout(&self.module.get_data_layout());
        self.build.link(fragment);
        let function = named(module, &name).expect("it was linked in");
        self.build.make_internal(function);

        let others = function.parameters().into_iter().skip(1).map(|parameter| self.value_for(user, parameter));
        let arguments: Vec<Value> = [value].into_iter().chain(others).collect();
        let woven = self.call_from(user, function, &arguments);
        // Any other use may lead to an operand of a builtin, or to an index, for which few values are allowed.
        let is_output =
            user.opcode() == Some(Opcode::LLVMStore) && user.operand(1)?.ty().address_space().is_some_and(is_buffer);
        Some(if is_output { woven } else { self.build.select(self.opaque_false(), woven, value) })
    }

    /// Whether the module means the same by each symbol of the fragment, if it has that at all.
    fn can_link(&self, fragment: &Module) -> bool {
        let (module, fragment) = (raw::Module::new(self.module), raw::Module::new(fragment));
        let shape = |it: Value| (it.is_declaration(), it.value_type().map(raw::Ty::as_ptr), it.calling_convention());
        let space = |module: raw::Module| module.functions().next().and_then(|it| it.ty().address_space());
        space(module) == space(fragment)
            && fragment
                .functions()
                .all(|theirs| named(module, &theirs.name()).is_none_or(|ours| shape(ours) == shape(theirs)))
    }

    /// A value that is at hand before `user` and fits a parameter.
    fn value_for(&mut self, user: Value<'m>, parameter: Value<'m>) -> Value<'m> {
        let earlier = self.build.block_of(user).instructions().take_while(|&it| it != user);
        let at_hand = self.build.function_of(user).parameters().into_iter().chain(earlier);
        let fitting: Vec<Value> = at_hand.filter(|it| it.ty() == parameter.ty()).collect();
        self.pick(&fitting).unwrap_or_else(|| self.opaque_zero(parameter.ty()))
    }
}

fn named<'m>(module: raw::Module<'m>, name: &str) -> Option<Value<'m>> {
    module.functions().chain(module.variables()).chain(module.aliases()).find(|global| global.name() == name)
}

/// Whether an address space is a kernel's global memory, or that of a shader's storage buffers.
fn is_buffer(space: u32) -> bool {
    matches!(space, 1 | 11)
}
