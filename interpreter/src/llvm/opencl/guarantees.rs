//! What OpenCL C's atomics, fences and barriers guarantee besides their values.

use rspirv::spirv::Scope;

use crate::program::opencl::{ACQUIRE, ACQUIRE_RELEASE, DEVICE, RELAXED, RELEASE, SEQUENTIALLY_CONSISTENT};
use crate::program::opencl::{SUB_GROUP, WORK_GROUP};
use crate::program::{Action, CodeBuilder, Encoding, Reg, Synchroniser};
use crate::value::Scalar;

/// An operand, or what stands for it in a builtin that has none.
fn given_or(out: &mut CodeBuilder, args: &[Reg], index: usize, default: u32) -> Reg {
    args.get(index).copied().unwrap_or_else(|| out.literal(Scalar::I32, default))
}

fn note(out: &mut CodeBuilder, name: &'static str, action: Action, target: Reg, strength: [Reg; 4]) {
    out.note_synchronisation(Synchroniser { name, action, encoding: Encoding::OpenCl }, target, strength);
}

/// Comes before the builtin's own translation, for which it also sets the scope of collectives.
pub(super) fn note_guarantees(out: &mut CodeBuilder, builtin: &str, args: &[Reg]) {
    let &[first, ref rest @ ..] = args else { return };
    let (name, action, order, scope) = match builtin {
        "barrier" | "work_group_barrier" => ("barrier", Action::Barrier, ACQUIRE_RELEASE, WORK_GROUP),
        "sub_group_barrier" => ("sub-group barrier", Action::Barrier, ACQUIRE_RELEASE, SUB_GROUP),
        "intel_work_group_barrier_arrive" => ("split barrier", Action::Fence, RELEASE, WORK_GROUP),
        "intel_work_group_barrier_wait" => ("split barrier", Action::Barrier, ACQUIRE, WORK_GROUP),
        "mem_fence" => ("mem_fence", Action::Fence, ACQUIRE_RELEASE, WORK_GROUP),
        "read_mem_fence" => ("mem_fence", Action::Fence, ACQUIRE, WORK_GROUP),
        "write_mem_fence" => ("mem_fence", Action::Fence, RELEASE, WORK_GROUP),
        "atomic_work_item_fence" if let &[order, scope] = rest => {
            let relaxed = out.literal(Scalar::I32, RELAXED);
            return note(out, "atomic_work_item_fence", Action::Fence, Reg::NONE, [scope, order, relaxed, first]);
        }
        _ if let Some(operation) = builtin.strip_prefix("atomic_").or(builtin.strip_prefix("atom_")) => {
            return note_atomic(out, operation.trim_end_matches("_explicit"), first, rest);
        }
        _ => {
            if builtin.starts_with("work_group_") {
                out.set_scope(Scope::Workgroup);
            }
            return;
        }
    };
    let waiting = out.set_scope(if scope == SUB_GROUP { Scope::Subgroup } else { Scope::Workgroup });
    let [order, relaxed] = [order, RELAXED].map(|order| out.literal(Scalar::I32, order));
    let scope = given_or(out, rest, 0, scope);
    note(out, name, action, waiting, [scope, order, relaxed, first]);
}

/// `rest` holds the values, and then any orderings and scope.
fn note_atomic(out: &mut CodeBuilder, operation: &str, pointer: Reg, rest: &[Reg]) {
    let nothing = out.literal(Scalar::I32, 0u8);
    let (name, action, values, orders) = match operation {
        "init" => return,
        "load" => ("atomic_load", Action::Load, 0, 1),
        "store" => ("atomic_store", Action::Store, 1, 1),
        "flag_clear" => ("atomic_flag", Action::Store, 0, 1),
        "flag_test_and_set" => ("atomic_flag", Action::Update, 0, 1),
        _ if operation.starts_with("compare_exchange_") => ("atomic_compare_exchange", Action::Update, 2, 2),
        _ if operation == "exchange" || operation.starts_with("fetch_") => ("C11 atomic update", Action::Update, 1, 1),
        // Compilers disagree on whether these reach beyond the work-group.
        _ => {
            let scope = out.literal(Scalar::I32, WORK_GROUP);
            return note(out, "OpenCL 1.2 atomic", Action::Update, pointer, [scope, nothing, nothing, nothing]);
        }
    };
    let order = given_or(out, rest, values, SEQUENTIALLY_CONSISTENT);
    let on_failure = if orders == 2 { given_or(out, rest, values + 1, SEQUENTIALLY_CONSISTENT) } else { nothing };
    let scope = given_or(out, rest, values + orders, DEVICE);
    note(out, name, action, pointer, [scope, order, on_failure, nothing]);
}
