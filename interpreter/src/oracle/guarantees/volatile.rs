//! Each work-item's volatile accesses keep their number and their order. One may be split, since its type may not be legal.

use kernelsmith_model::MismatchKind;

use super::{Loss, by_key};
use crate::machine::{PlainAccess, Trace, VolatileAccess};

pub(super) fn losses(expected: &Trace, actual: &Trace) -> Vec<Loss> {
    let (Some(promised), Some(made)) = (expected.volatile_accesses.complete(), actual.volatile_accesses.complete())
    else {
        return Vec::new();
    };
    // A volatile atomic may become a volatile access, which the IR's trace doesn't count as one.
    let is_countable = !expected.has_atomics();
    let pairs = by_key(promised, made, |access| access.item);
    let loss = |(promised, made): (Vec<_>, Vec<_>)| {
        lacking(&promised, &made, actual).or_else(|| repeated(&promised, &made).filter(|_| is_countable))
    };
    pairs.filter_map(loss).collect()
}

fn overlaps(a: &VolatileAccess, b: &VolatileAccess) -> bool {
    let starts_before_end = |a: &VolatileAccess, b: &VolatileAccess| a.offset < b.offset.saturating_add(b.size);
    a.usage.writes == b.usage.writes && starts_before_end(a, b) && starts_before_end(b, a)
}

fn lacking(promised: &[VolatileAccess], made: &[VolatileAccess], trace: &Trace) -> Option<Loss> {
    let mut rest = made.iter();
    let unmatched = promised.iter().find(|access| !rest.any(|other| overlaps(access, other)))?;
    let is_rarer = |access: &&VolatileAccess| {
        let count = |all: &[VolatileAccess]| all.iter().filter(|other| overlaps(access, other)).count();
        count(made) < count(promised)
    };
    let Some(access) = promised.iter().find(is_rarer) else {
        return Some(loss(unmatched, "is reordered", "it comes in another order among the volatile accesses"));
    };
    // With as many as before, this one has a wrong address, which is no lost guarantee.
    let alike = |all: &[VolatileAccess]| all.iter().filter(|other| other.usage == access.usage).count();
    if alike(made) == alike(promised) {
        return None;
    }
    let plain = PlainAccess { item: access.item, offset: access.offset, writes: access.usage.writes };
    Some(match trace.plain_accesses.as_ref().is_some_and(|accesses| accesses.contains(&plain)) {
        true => loss(access, "is not volatile", "no access with Volatile stands for it"),
        false => loss(access, "is missing", "there is no such access"),
    })
}

fn repeated(promised: &[VolatileAccess], made: &[VolatileAccess]) -> Option<Loss> {
    let bytes = |all: &[VolatileAccess]| all.iter().map(|access| access.size).sum::<u64>();
    if !promised.iter().chain(made).all(|access| access.usage.is_single) || bytes(made) <= bytes(promised) {
        return None;
    }
    let count = |all: &[VolatileAccess], access| all.iter().filter(|&other| other == access).count();
    let access = promised.iter().find(|&access| count(made, access) > count(promised, access))?;
    Some(loss(access, "is repeated", "it is made more often"))
}

fn loss(access: &VolatileAccess, fault: &str, actual: &str) -> Loss {
    let name = match (access.usage.is_single, access.usage.writes) {
        (true, false) => "load",
        (true, true) => "store",
        (false, _) => "copy or fill",
    };
    let promised = format!("a volatile {name} at byte {} of an object", access.offset);
    Loss::new(MismatchKind::LostGuarantee, format!("volatile {name} {fault}"), promised, actual.into())
}
