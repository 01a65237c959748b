//! Each atomic, fence and barrier of a work-item is matched by one that is at least as strong.

use kernelsmith_model::MismatchKind;

use super::{Loss, by_key};
use crate::machine::{PlainAccess, Synchronisation, Trace};
use crate::program::{Action, Memories, Ordering, Reach};

/// How one falls short of another. Only the first that applies is reported.
#[derive(Clone, Copy)]
enum Shortfall {
    Waiting,
    Ordering,
    OrderingOnFailure,
    Scope,
    Memories,
}

pub(super) fn losses(expected: &Trace, actual: &Trace, is_shader: bool) -> Vec<Loss> {
    let (Some(promised), Some(made)) = (expected.synchronisations.complete(), actual.synchronisations.complete())
    else {
        return Vec::new();
    };
    let mut losses = Vec::new();
    for (promised, made) in by_key(promised, made, |event| event.item) {
        let needed: Vec<_> = promised.iter().map(|event| least_for(*event, is_shader)).collect();
        let mut rest = made.iter();
        if needed.iter().filter(|need| !is_idle(need)).all(|need| rest.any(|event| serves(need, event))) {
            continue;
        }
        // A backend may make an atomic of a weaker one and fences.
        let count = |all: &[Synchronisation], action| all.iter().filter(|event| event.action == action).count();
        let has_added_fences = count(&made, Action::Fence) > count(&needed, Action::Fence);
        for (needed_here, made_here) in by_key(&needed, &made, |event| (event.action, event.offset)) {
            let action = needed_here[0].action;
            // A wrong address is no lost guarantee, and shows in the values of other programs.
            let has_moved = made_here.len() < needed_here.len() && count(&made, action) >= count(&needed, action);
            if !(has_moved || has_added_fences && action.is_atomic()) {
                losses.extend(losses_among(&needed_here, &made_here, actual));
            }
        }
    }
    losses
}

/// The weakest that does all that `event` promises.
fn least_for(mut event: Synchronisation, is_shader: bool) -> Synchronisation {
    let meaningful = match event.action {
        Action::Load => !Ordering::RELEASE,
        Action::Store => !Ordering::ACQUIRE,
        _ => Ordering::all(),
    };
    // Vulkan treats sequential consistency as acquire and release.
    let available = if is_shader { !Ordering::TOTAL } else { Ordering::all() };
    event.ordering &= meaningful & available;
    event.on_failure &= !Ordering::RELEASE & available;
    // No other work-group sees local memory, and no image is shared with one while a kernel runs.
    if !(event.memories | event.accessed).contains(Memories::GLOBAL) {
        event.scope = event.scope.min(Reach::WorkGroup);
    }
    let has_no_effect = match event.action.is_atomic() {
        true => event.accessed.is_empty(),
        false => event.ordering.is_empty() || event.memories.is_empty(),
    };
    if has_no_effect || event.scope == Reach::WorkItem {
        (event.scope, event.ordering, event.on_failure) = Default::default();
    }
    if event.ordering.is_empty() {
        event.memories = Memories::empty();
    }
    event
}

/// Whether no other work-item could tell if it were left out.
fn is_idle(need: &Synchronisation) -> bool {
    need.scope == Reach::WorkItem && need.waiting == Reach::WorkItem
}

fn serves(need: &Synchronisation, event: &Synchronisation) -> bool {
    let stands_in = matches!(
        (need.action, event.action),
        (Action::Load | Action::Store, Action::Update) | (Action::Fence, Action::Barrier)
    );
    (need.action == event.action || stands_in) && need.offset == event.offset && shortfall(need, event).is_none()
}

fn shortfall(need: &Synchronisation, event: &Synchronisation) -> Option<Shortfall> {
    let checks = [
        (Shortfall::Waiting, event.waiting >= need.waiting.min(Reach::WorkGroup)),
        (Shortfall::Ordering, event.ordering.contains(need.ordering)),
        (Shortfall::OrderingOnFailure, event.on_failure.contains(need.on_failure)),
        (Shortfall::Scope, event.scope >= need.scope),
        (Shortfall::Memories, event.memories.contains(need.memories)),
    ];
    checks.into_iter().find(|(_, holds)| !holds).map(|(shortfall, _)| shortfall)
}

/// All of these are one action of one work-item on one place.
fn losses_among(needed: &[Synchronisation], made: &[Synchronisation], trace: &Trace) -> Vec<Loss> {
    let weakened = |(need, event)| Some(weakening(need, event, shortfall(need, event)?));
    let busy: Vec<_> = needed.iter().filter(|need| !is_idle(need)).collect();
    if needed.len() == made.len() {
        return needed.iter().zip(made).filter_map(weakened).collect();
    }
    // Which stands for which is not known now, so the name must be the same whichever is at fault.
    if busy.iter().any(|need| need.name != busy[0].name) {
        Vec::new()
    } else if busy.len() > made.len() {
        absence(busy[0], trace).into_iter().collect()
    } else {
        let unserved = busy.into_iter().filter(|need| !made.iter().any(|event| serves(need, event)));
        unserved.zip(made.first().filter(|_| made.len() == 1)).filter_map(weakened).collect()
    }
}

fn absence(need: &Synchronisation, trace: &Trace) -> Option<Loss> {
    let plain = PlainAccess { item: need.item, offset: need.offset, writes: need.action != Action::Load };
    let is_plain = need.action.is_atomic() && trace.plain_accesses.as_ref().is_some_and(|all| all.contains(&plain));
    let (fault, actual) = match need.action {
        _ if is_plain => ("is not atomic", "a plain access, which races with other work-items"),
        // Its result may be unused.
        Action::Load => return None,
        _ => ("is missing", "nothing stands for it"),
    };
    Some(Loss::new(MismatchKind::LostGuarantee, format!("{} {fault}", need.name), promise(need), actual.into()))
}

fn weakening(need: &Synchronisation, event: &Synchronisation, shortfall: Shortfall) -> Loss {
    let (name, is_sweeping) = (need.name, matches!(shortfall, Shortfall::Memories) && need.action.is_atomic());
    let cause = match shortfall {
        Shortfall::Waiting => format!("{name} waits for too few work-items"),
        Shortfall::Ordering => format!("{name} has a weaker ordering"),
        Shortfall::OrderingOnFailure => format!("{name} has a weaker ordering on failure"),
        Shortfall::Scope => format!("{name} has a narrower scope"),
        Shortfall::Memories if is_sweeping => "atomic's ordering lacks its storage class".into(),
        Shortfall::Memories if event.memories.is_empty() => format!("{name} orders no memory"),
        Shortfall::Memories => format!("{name} lacks {}", memories(need.memories.difference(event.memories))),
    };
    Loss { is_sweeping, ..Loss::new(MismatchKind::LostGuarantee, cause, promise(need), strength(event)) }
}

fn promise(need: &Synchronisation) -> String {
    format!("the {} is at least {}", need.name, strength(need))
}

fn strength(event: &Synchronisation) -> String {
    let mut words = ordering(event.ordering).to_owned();
    if !event.on_failure.is_empty() {
        words += &format!(" ({} on failure)", ordering(event.on_failure));
    }
    words += &format!(" at {} scope", event.scope);
    if !event.ordering.is_empty() {
        words += &format!(", for {}", memories(event.memories));
    }
    if event.action == Action::Barrier {
        words += &format!(", and waits for the {}", event.waiting);
    }
    words
}

fn ordering(ordering: Ordering) -> &'static str {
    match (ordering.contains(Ordering::ACQUIRE), ordering.contains(Ordering::RELEASE)) {
        _ if ordering.contains(Ordering::TOTAL) => "sequentially consistent",
        (true, true) => "acquire-release",
        (true, false) => "acquire",
        (false, true) => "release",
        (false, false) => "relaxed",
    }
}

fn memories(memories: Memories) -> String {
    let names: Vec<_> = memories.iter_names().map(|(name, _)| name.to_lowercase()).collect();
    if names.is_empty() { "no storage class".into() } else { format!("{} memory", names.join(" and ")) }
}
