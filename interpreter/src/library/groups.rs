//! Barriers, and work-group and sub-group collectives.

use crate::Skip;
use crate::functions::Function;
use crate::program::{Builder, Collective, Op, Query, Reg, Scan};
use crate::value::Scalar;

/// A ballot, with one bit for each work-item.
const BALLOT: Scalar = Scalar::Int(128);

/// SPIR-V's memory semantics for both local and global memory.
const ALL_MEMORY: u16 = 0x300;

impl Builder {
    pub(super) fn group_instruction(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let (operation, args) = match (name.strip_prefix("Subgroup"), args) {
            (Some(operation), _) => (operation, args),
            (None, [_scope, args @ ..]) => (name.trim_start_matches("Group").trim_start_matches("NonUniform"), args),
            _ => return Err(Skip::unsupported(name)),
        };
        match (operation, args) {
            ("ControlBarrier", &[_, semantics]) => self.barrier(semantics),
            ("WaitEvents", _) => {
                let semantics = self.literal(Scalar::I32, ALL_MEMORY);
                self.barrier(semantics)
            }
            ("Elect", []) => {
                let (zero, id) = (self.literal(Scalar::I32, 0u8), self.work_item()?);
                // It is the first that is active, so all must be.
                self.barrier(zero)?;
                self.map("IEqual", dest, &[id, zero])
            }
            ("All" | "Any", &[predicate]) => {
                let predicate = self.compute("nonzero", Scalar::BOOL, &[predicate])?;
                self.combine(
                    if operation == "All" { "LogicalAnd" } else { "LogicalOr" },
                    Scan::All,
                    dest,
                    predicate,
                    None,
                )
            }
            ("AllEqual", &[value]) => self.all_equal(dest, value),
            ("BroadcastFirst", &[value]) => self.broadcast_first(dest, value),
            ("Broadcast", &[value, ref id @ ..]) => {
                let id = self.linear_id(id)?;
                self.emitted(Op::Collective(Collective::Broadcast), dest, &[value, id])
            }
            ("Shuffle", &[value, source]) => self.emitted(Op::Collective(Collective::Shuffle), dest, &[value, source]),
            ("ShuffleXor", &[value, mask]) => self.shuffle_by("BitwiseXor", dest, value, mask),
            ("ShuffleUp", &[value, delta]) => self.shuffle_by("ISub", dest, value, delta),
            ("ShuffleDown", &[value, delta]) => self.shuffle_by("IAdd", dest, value, delta),
            ("Rotate", &[value, delta, ref cluster @ ..]) => self.rotate(dest, value, delta, cluster.first().copied()),
            ("Ballot", &[predicate]) => {
                let (predicate, id) = (self.compute("nonzero", BALLOT, &[predicate])?, self.work_item()?);
                let (vote, votes) =
                    (self.compute("ShiftLeftLogical", BALLOT, &[predicate, id])?, self.register(BALLOT, 1u8)?);
                self.combine("BitwiseOr", Scan::All, votes, vote, None)?;
                self.emitted(Op::Bitcast, dest, &[votes])
            }
            ("InverseBallot", &[ballot]) => {
                let id = self.work_item()?;
                self.ballot_bit(dest, ballot, id)
            }
            ("BallotBitExtract", &[ballot, index]) => self.ballot_bit(dest, ballot, index),
            ("BallotBitCount", &[scan, ballot]) => {
                let votes = self.votes(ballot, self.scan(scan)?)?;
                self.map("BitCount", dest, &[votes])
            }
            (find @ ("BallotFindLSB" | "BallotFindMSB"), &[ballot]) => {
                let votes = self.votes(ballot, Scan::All)?;
                self.map(if find == "BallotFindLSB" { "FindILsb" } else { "FindUMsb" }, dest, &[votes])?;
                self.guard("nonzero", dest, &[votes])
            }
            (operation, &[scan, value, ref cluster @ ..]) => self
                .combine(operation, self.scan(scan)?, dest, value, cluster.first().copied())
                .map_err(|_| Skip::unsupported(name)),
            _ => Err(Skip::unsupported(name)),
        }
    }

    /// `semantics` has SPIR-V's bits.
    pub fn barrier(&mut self, semantics: Reg) -> Result<(), Skip> {
        self.emitted(Op::Collective(Collective::Barrier), Reg::NONE, &[semantics])
    }

    /// A reduction or scan, by the name that SPIR-V's group instructions end in.
    pub fn combine(
        &mut self,
        operation: &str,
        scan: Scan,
        dest: Reg,
        value: Reg,
        cluster: Option<Reg>,
    ) -> Result<(), Skip> {
        let ty = value.ty;
        let real = |number| ty.format().map_or(0, |format| format.encode(number));
        let (function, identity) = match operation {
            "IAdd" | "FAdd" | "BitwiseOr" | "BitwiseXor" | "LogicalOr" | "LogicalXor" => (operation, 0),
            "BitwiseAnd" | "LogicalAnd" => (operation, u128::MAX),
            "IMul" => (operation, 1),
            "FMul" => (operation, real(1.0)),
            "UMin" => ("u_min", u128::MAX),
            "UMax" => ("u_max", 0),
            "SMin" => ("s_min", ty.mask() >> 1),
            "SMax" => ("s_max", ty.sign_bit()),
            "FMin" => ("fmin", real(f64::INFINITY)),
            "FMax" => ("fmax", real(f64::NEG_INFINITY)),
            _ => return Err(Skip::unsupported(operation)),
        };
        let cluster = cluster.unwrap_or_else(|| self.literal(Scalar::I32, u32::MAX));
        let args = [value, self.literal(ty, identity), cluster];
        self.emitted(Op::Collective(Collective::Combine(Function::named(function)?, scan)), dest, &args)
    }

    /// Copies between local and global memory. `stride` is for the global side.
    pub fn async_copy(&mut self, [to, from, count, stride]: [Reg; 4], to_local: bool, size: u64) -> Result<(), Skip> {
        let one = self.literal(Scalar::I32, 1u8);
        let [to_stride, from_stride] = if to_local { [one, stride] } else { [stride, one] };
        self.emitted(Op::Collective(Collective::Copy(size)), Reg::NONE, &[to, from, count, to_stride, from_stride])
    }

    fn scan(&self, group_operation: Reg) -> Result<Scan, Skip> {
        let scans = [Scan::All, Scan::Inclusive, Scan::Exclusive, Scan::All];
        scans
            .get(self.immediate(group_operation)? as usize)
            .copied()
            .ok_or_else(|| Skip::unsupported("a partitioned group"))
    }

    pub(super) fn work_item(&mut self) -> Result<Reg, Skip> {
        self.query(Query::LocalIndex, Scalar::I32, 1)
    }

    /// The index of the work-item with a local id of one to three parts.
    fn linear_id(&mut self, parts: &[Reg]) -> Result<Reg, Skip> {
        let id = self.concatenate(parts.first().map_or(Scalar::I32, |part| part.ty), parts)?;
        let sizes = self.query(Query::LocalSize, id.ty, 3)?;
        (0..id.len.saturating_sub(1)).rev().try_fold(id.lane(id.len.saturating_sub(1)), |outer, axis| {
            let scaled = self.compute("IMul", id.ty, &[outer, sizes.lane(axis)])?;
            self.compute("IAdd", id.ty, &[scaled, id.lane(axis)])
        })
    }

    fn broadcast_first(&mut self, dest: Reg, value: Reg) -> Result<(), Skip> {
        let first = self.literal(Scalar::I32, 0u8);
        self.emitted(Op::Collective(Collective::Broadcast), dest, &[value, first])
    }

    fn all_equal(&mut self, dest: Reg, value: Reg) -> Result<(), Skip> {
        let (first, agrees) = (self.register(value.ty, value.len)?, self.register(Scalar::BOOL, 1u8)?);
        self.broadcast_first(first, value)?;
        let equality = if value.ty.format().is_some() { "FOrdEqual" } else { "IEqual" };
        let equal = self.compute(equality, Scalar::BOOL, &[first, value])?;
        self.reduce("LogicalAnd", agrees, equal.lanes())?;
        self.combine("LogicalAnd", Scan::All, dest, agrees, None)
    }

    fn shuffle_by(&mut self, function: &str, dest: Reg, value: Reg, operand: Reg) -> Result<(), Skip> {
        let id = self.work_item()?;
        let source = self.compute(function, id.ty, &[id, operand])?;
        self.emitted(Op::Collective(Collective::Shuffle), dest, &[value, source])
    }

    fn rotate(&mut self, dest: Reg, value: Reg, delta: Reg, cluster: Option<Reg>) -> Result<(), Skip> {
        let (id, one) = (self.work_item()?, self.literal(Scalar::I32, 1u8));
        let size = cluster.map_or_else(|| self.query(Query::SubgroupSize, id.ty, 1), Ok)?;
        let (moved, mask) = (self.compute("IAdd", id.ty, &[id, delta])?, self.compute("ISub", id.ty, &[size, one])?);
        let source = self.compute("bitselect", id.ty, &[id, moved, mask])?;
        self.emitted(Op::Collective(Collective::Shuffle), dest, &[value, source])
    }

    /// A mask of the work-items that `scan` covers.
    pub(super) fn scan_mask(&mut self, scan: Scan) -> Result<Reg, Skip> {
        let end = match scan {
            Scan::All => self.query(Query::SubgroupSize, Scalar::I32, 1)?,
            Scan::Inclusive | Scan::Exclusive => self.work_item()?,
        };
        let (start, one) =
            (self.literal(BALLOT, 1 + u8::from(matches!(scan, Scan::Inclusive))), self.literal(BALLOT, 1u8));
        let past = self.compute("ShiftLeftLogical", BALLOT, &[start, end])?;
        self.compute("ISub", BALLOT, &[past, one])
    }

    fn votes(&mut self, ballot: Reg, scan: Scan) -> Result<Reg, Skip> {
        let (all, mask) = (self.register(BALLOT, 1u8)?, self.scan_mask(scan)?);
        self.emit(Op::Bitcast, all, &[ballot]);
        self.compute("BitwiseAnd", BALLOT, &[all, mask])
    }

    fn ballot_bit(&mut self, dest: Reg, ballot: Reg, index: Reg) -> Result<(), Skip> {
        let (votes, size) = (self.votes(ballot, Scan::All)?, self.query(Query::SubgroupSize, Scalar::I32, 1)?);
        let vote = self.compute("ShiftRightLogical", Scalar::BOOL, &[votes, index])?;
        self.map("UConvert", dest, &[vote])?;
        self.guard("ULessThan", dest, &[index, size])
    }
}
