//! Shrinks any module for as long as a judge accepts it, and keeps it fit for a bug report.
//!
//! A pass lists the cuts of one kind that a module allows, and the search tries them in ever smaller chunks. Each
//! candidate is a new parse of the best module so far, so a cut that fails needs no undoing.

mod branches;
mod canonical;
mod decoration;
mod editor;
mod flaws;
mod globals;
mod instructions;
mod operands;
mod respelling;
mod settings;
mod uses;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use inkwell::context::Context;
use kernelsmith_model::Reproducer;

use self::editor::Editor;
pub(crate) use self::flaws::Flaws;
use crate::draft::Draft;

/// What has to stay even if the judge would do without it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Keep {
    /// All that decides what a builtin is called with, so that it stays in the range where it is defined.
    pub guards: bool,
    /// The attribute `convergent`, without which passes may change what a program computes.
    pub convergent: bool,
    /// The extensions that the module may need.
    pub extensions: bool,
}

/// One edit, which a pass has found to be allowed.
type Cut<'m> = Box<dyn FnOnce(&mut Editor<'m>) + 'm>;

/// Lists cuts in the module's order. Any of them can be made together, the last one first.
type Pass = for<'m> fn(&Editor<'m>, Keep) -> Vec<Cut<'m>>;

/// Lists whole reproducers that are one step simpler, the boldest first.
type Variants = fn(&Reproducer, Keep) -> Vec<Reproducer>;

/// Those that take away the most for one try come first. Attributes come early too, since some hold up LLVM's passes.
const PASSES: [Pass; 21] = [
    globals::delete_unused,
    decoration::strip_debug_info,
    decoration::drop_all_kinds,
    globals::inline_helpers,
    instructions::promote_variables,
    globals::empty_bodies,
    branches::take_last,
    branches::take_others,
    instructions::delete_unused,
    branches::merge_blocks,
    instructions::replace_by_operand::<0>,
    instructions::replace_by_operand::<1>,
    instructions::replace_by_operand::<2>,
    instructions::replace_by_argument,
    instructions::replace_by_constant,
    branches::bypass_blocks,
    branches::drop_cases,
    globals::zero_initializers,
    globals::drop_parameters_of_imports,
    globals::drop_parameters,
    decoration::drop_from_instructions,
];

/// These follow once the others are through, since they take away little and have a place in most instructions.
const FINE_PASSES: [Pass; 9] = [
    operands::bypass_casts,
    operands::use_plain_constants,
    instructions::replace_by_earlier,
    operands::store_earlier_values,
    instructions::use_plain_operations,
    globals::narrow_variables,
    branches::replace_switches,
    globals::drop_parameters,
    decoration::drop_from_instructions,
];

/// Halving a chunk of so few cuts costs more tries than it saves.
const SMALLEST_CHUNK_TO_HALVE: usize = 5;

/// The smallest form of `start` that `judge` accepts in at most `budget` tries. The judge gives an accepted candidate
/// back, and may pin its launches. A module that the linked LLVM can't read and verify only loses flags and input.
pub fn shrink<E>(
    start: Reproducer,
    keep: Keep,
    budget: usize,
    judge: impl FnMut(Reproducer) -> Result<Option<Reproducer>, E>,
) -> Result<Reproducer, E> {
    let flaws = Flaws::of_text(&start);
    let mut search = Search { best: start, keep, budget, judge, tried: HashSet::new(), hasher: RandomState::new() };
    if let Some(flaws) = &flaws {
        search.cut_down(flaws)?;
    }
    search.vary(settings::simpler)?;
    if let Some(flaws) = &flaws {
        search.run(canonical::tidy, flaws)?;
    }
    Ok(search.best)
}

/// The cuts that `edit` makes at each of some places.
fn cuts_at<'m, Place: 'm>(
    places: impl IntoIterator<Item = Place>,
    edit: impl Fn(&mut Editor<'m>, Place) + Copy + 'm,
) -> Vec<Cut<'m>> {
    places.into_iter().map(|place| Box::new(move |editor: &mut Editor<'m>| edit(editor, place)) as Cut).collect()
}

struct Search<Judge> {
    best: Reproducer,
    keep: Keep,
    budget: usize,
    judge: Judge,
    /// The hashes of the candidates so far. Different cuts often give the same one.
    tried: HashSet<u64>,
    hasher: RandomState,
}

impl<E, Judge: FnMut(Reproducer) -> Result<Option<Reproducer>, E>> Search<Judge> {
    /// Repeats the passes until they take nothing more away.
    fn cut_down(&mut self, allowed: &Flaws) -> Result<(), E> {
        self.vary(settings::single_work_items)?;
        loop {
            let before = self.best.clone();
            PASSES.into_iter().try_for_each(|pass| self.run(pass, allowed))?;
            if self.best != before {
                continue;
            }
            self.vary(respelling::plainer_targets)?;
            self.vary(respelling::plainer_types)?;
            FINE_PASSES.into_iter().try_for_each(|pass| self.run(pass, allowed))?;
            // What is only spelt more plainly seldom allows another cut, and looking for one costs a round of tries.
            if self.best.ir.lines().count() >= before.ir.lines().count() {
                return Ok(());
            }
        }
    }

    /// Tries all cuts of a pass at once, then halves of them, and so on.
    fn run(&mut self, pass: Pass, allowed: &Flaws) -> Result<(), E> {
        let mut count = self.count(pass);
        let mut chunk = count;
        while chunk > 0 {
            // Cuts are counted from the end, since making one takes away earlier ones rather than later ones.
            let mut refused = 0;
            while refused < count && self.budget > 0 {
                let candidate = self.candidate(pass, refused..refused + chunk, allowed);
                if candidate.map_or(Ok(false), |candidate| self.accept(candidate))? {
                    count = self.count(pass);
                } else {
                    refused += chunk;
                }
            }
            chunk = match chunk.min(count) {
                0 | 1 => 0,
                ..SMALLEST_CHUNK_TO_HALVE => 1,
                larger => larger.div_ceil(2),
            };
        }
        Ok(())
    }

    fn count(&self, pass: Pass) -> usize {
        let context = Context::create();
        let draft = Draft::read(&self.best, &context);
        draft.map_or(0, |draft| pass(&Editor::new(&draft.module, &draft.launches), self.keep).len())
    }

    /// None if the cuts break the module, or give it a flaw.
    fn candidate(&self, pass: Pass, from_end: Range<usize>, allowed: &Flaws) -> Option<Reproducer> {
        let context = Context::create();
        let mut draft = Draft::read(&self.best, &context)?;
        let mut editor = Editor::new(&draft.module, &draft.launches);
        for cut in pass(&editor, self.keep).into_iter().rev().take(from_end.end).skip(from_end.start) {
            cut(&mut editor);
        }
        branches::delete_unreachable_blocks(&mut editor);
        let (plan, launches) = editor.finish()?;
        plan.carry_out(&mut draft.module)?;
        draft.launches = launches;
        Flaws::of(&draft).are_within(allowed).then(|| draft.finish_tersely())?
    }

    /// Takes the first variant that the judge accepts, until there is none.
    fn vary(&mut self, variants: Variants) -> Result<(), E> {
        'simpler: loop {
            for candidate in variants(&self.best, self.keep) {
                if self.accept(candidate)? {
                    continue 'simpler;
                }
            }
            return Ok(());
        }
    }

    /// Takes a new candidate if the judge does, and tells whether it has.
    fn accept(&mut self, candidate: Reproducer) -> Result<bool, E> {
        let Reproducer { ir, target, flags, launches } = &candidate;
        let launches: Vec<String> = launches.iter().map(ToString::to_string).collect();
        let hash = self.hasher.hash_one((ir, target, flags.options(), launches));
        if self.budget == 0 || candidate == self.best || !self.tried.insert(hash) {
            return Ok(false);
        }
        self.budget -= 1;
        let Some(accepted) = (self.judge)(candidate)? else { return Ok(false) };
        self.best = accepted;
        Ok(true)
    }
}

#[cfg(test)]
mod tests;
