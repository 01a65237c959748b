//! Rewrites a module into another that is valid for the same target. All but [`Rewrite::Weave`] keep its meaning.

mod calls;
mod control;
mod module;
mod sites;
#[cfg(test)]
mod tests;
mod values;
mod weave;

use inkwell::context::Context;
use inkwell::module::Module;
use kernelsmith_interpreter::raw::{self, Ty, Value};
use kernelsmith_model::{Dialect, Flags};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use strum::{Display, EnumIter, IntoEnumIterator};

use crate::llvm::Builder;
use crate::shrink::Flaws;
use sites::{Sites, Use};

/// A compile costs far more than a rewrite, and mutants of mutants bring the rest.
const MAX_REWRITES_IN_MUTANT: usize = 8;
/// A variant has about one rewrite for so many instructions, so that two variants of one program differ widely.
const INSTRUCTIONS_PER_REWRITE: usize = 8;
/// Each rewrite looks through the whole module, so this keeps the time for a large one linear.
const MAX_REWRITES_IN_VARIANT: usize = 64;
/// Few modules have a place for every rewrite.
const ATTEMPTS_PER_REWRITE: usize = 8;
/// What goes into a call or comes out of it is so much likelier to be rewritten, since the backend deduces types there.
const CALL_WEIGHT: f64 = 6.0;

/// One way to change a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Rewrite {
    ThroughLane,
    ThroughComposite,
    ThroughMemory,
    ThroughCall,
    ThroughSelect,
    ThroughPhi,
    ThroughGeneric,
    Outline,
    WrapCall,
    UseResult,
    SplitBlock,
    MoveBlock,
    DeadBranch,
    LoopOnce,
    Inline,
    Passes,
    Version,
    Options,
    /// Puts a few of the generator's steps between a value and its use.
    Weave,
}

/// Builds what is to stand in for an operand, or gives none and leaves the module as it was.
type Replacement<'m, R> = fn(&mut R, Use<'m>) -> Option<Value<'m>>;

/// What a rewrite works with. It lasts for one rewrite, which may free any value.
struct Rewriter<'m, 'ctx> {
    context: &'ctx Context,
    module: &'m Module<'ctx>,
    flags: &'m mut Flags,
    dialect: &'m Dialect,
    sites: Sites<'m>,
    build: Builder<'m>,
    rng: &'m mut ChaCha8Rng,
}

/// A module that is to be rewritten, with the flags that it is compiled with. It needs its target's data layout.
pub struct Original<'m, 'ctx> {
    pub context: &'ctx Context,
    pub module: &'m Module<'ctx>,
    pub flags: &'m mut Flags,
    /// That of the build under test, which the woven steps keep to.
    pub dialect: &'m Dialect,
}

impl Original<'_, '_> {
    /// Makes the module its mutant of this number, and says whether that is fit to be run. Passes can turn a module's
    /// undefined behaviour into a null handle or an undefined operand, or put a phi before a builtin that has to see its
    /// argument. No backend has to make sense of those.
    #[must_use]
    pub fn mutate(self, number: u64) -> bool {
        let module = raw::Module::new(self.module);
        let flaws = || Flaws::of_operands(module);
        let before = flaws();
        let rng = &mut ChaCha8Rng::seed_from_u64(number);
        let count = rng.random_range(1..=MAX_REWRITES_IN_MUTANT);
        self.apply(&Rewrite::iter().collect::<Vec<_>>(), count, rng);
        flaws() <= before
    }

    /// Makes the module its variant of this number, which computes the same under the same command. Variant 0 is itself.
    pub fn vary(self, number: u64) -> Vec<Rewrite> {
        if number == 0 {
            return Vec::new();
        }
        let places = Sites::of(raw::Module::new(self.module)).places().len();
        let count = places.div_ceil(INSTRUCTIONS_PER_REWRITE).min(MAX_REWRITES_IN_VARIANT);
        let rewrites: Vec<_> =
            Rewrite::iter().filter(|it| !matches!(it, Rewrite::Weave | Rewrite::Version | Rewrite::Options)).collect();
        self.apply(&rewrites, count, &mut ChaCha8Rng::seed_from_u64(number))
    }

    /// Applies `count` rewrites of these kinds, as far as there are places for them.
    pub fn apply(self, kinds: &[Rewrite], count: usize, rng: &mut ChaCha8Rng) -> Vec<Rewrite> {
        let Self { context, module, flags, dialect } = self;
        let attempt = |_| {
            let kind = *kinds.choose_weighted(rng, |kind| kind.weight()).ok()?;
            let (sites, build) = (Sites::of(raw::Module::new(module)), Builder::new(module));
            Rewriter { context, module, flags, dialect, sites, build, rng }.apply(kind).map(|()| kind)
        };
        (0..count * ATTEMPTS_PER_REWRITE).filter_map(attempt).take(count).collect()
    }
}

impl Rewrite {
    /// Those that change the most, or give the backend types to deduce, come more often.
    fn weight(self) -> u32 {
        match self {
            Self::Passes | Self::UseResult => 3,
            Self::ThroughMemory
            | Self::ThroughCall
            | Self::ThroughPhi
            | Self::Outline
            | Self::WrapCall
            | Self::Options
            | Self::DeadBranch
            | Self::Weave => 2,
            _ => 1,
        }
    }
}

impl<'m> Rewriter<'m, '_> {
    /// None if the module has no place for it, and is as it was.
    fn apply(&mut self, kind: Rewrite) -> Option<()> {
        match kind {
            Rewrite::ThroughLane => self.replace_use(Self::through_lane),
            Rewrite::ThroughComposite => self.replace_use(Self::through_composite),
            Rewrite::ThroughMemory => {
                let uses: Vec<Use> = self.sites.all_uses().filter(|&it| self.sites.can_be_stored(it)).collect();
                self.replace_one_of(&uses, Self::through_memory)
            }
            Rewrite::ThroughCall => self.replace_use(Self::through_call),
            Rewrite::ThroughSelect => self.replace_use(Self::through_select),
            Rewrite::ThroughPhi => self.replace_use(Self::through_phi),
            Rewrite::ThroughGeneric => self.replace_use(Self::through_generic),
            Rewrite::Outline => self.outline(),
            Rewrite::WrapCall => self.wrap_call(),
            Rewrite::UseResult => self.use_result(),
            Rewrite::SplitBlock => self.split_block(),
            Rewrite::MoveBlock => self.move_block(),
            Rewrite::DeadBranch => self.dead_branch(),
            Rewrite::LoopOnce => self.loop_once(),
            Rewrite::Inline => self.inline(),
            Rewrite::Passes => self.run_passes(),
            Rewrite::Version => self.change_version(),
            Rewrite::Options => self.add_options(),
            Rewrite::Weave => self.replace_use(Self::weave),
        }
    }

    /// Gives an operand the value that `replacement` builds before its user, for the first use that it takes.
    fn replace_use(&mut self, replacement: Replacement<'m, Self>) -> Option<()> {
        self.replace_one_of(&self.sites.uses(), replacement)
    }

    fn replace_one_of(&mut self, uses: &[Use<'m>], replacement: Replacement<'m, Self>) -> Option<()> {
        let is_at_call = |site: &Use| site.user.callee().or(site.value.callee()).is_some();
        let weight = |site: &Use| if is_at_call(site) { CALL_WEIGHT } else { 1.0 };
        (0..ATTEMPTS_PER_REWRITE).find_map(|_| {
            let site = *uses.choose_weighted(self.rng, weight).ok()?;
            self.build.move_before(site.user);
            let value = replacement(self, site)?;
            self.build.set_operand(site.user, site.index, value);
            Some(())
        })
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.choose(self.rng).copied()
    }

    /// Zero, in a way that no compiler may see through.
    fn opaque_zero(&self, ty: Ty<'m>) -> Value<'m> {
        let variable = self.build.variable(ty);
        self.build.store(variable, self.build.zero(ty), false);
        self.build.load(ty, variable, true)
    }

    fn opaque_false(&self) -> Value<'m> {
        self.build.is_nonzero(self.opaque_zero(self.build.int_type(32)))
    }
}
