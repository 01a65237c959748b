//! Barriers, and work-group and sub-group collectives.

use kernelsmith_model::Skip;
use rspirv::spirv::{GroupOperation, MemorySemantics, Op as SpirvOp, Scope};

use crate::functions::LaneOp;
use crate::program::{CodeBuilder, Collective, MachineOp, Query, Reg, Scan};
use crate::value::Scalar;

/// A ballot, with one bit for each work-item.
const BALLOT: Scalar = Scalar::Int(128);

/// A copy may be to local or to global memory, so waiting for one orders both.
const ALL_MEMORY: MemorySemantics = MemorySemantics::WORKGROUP_MEMORY.union(MemorySemantics::CROSS_WORKGROUP_MEMORY);

/// How the work-items' values are combined.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    IAdd,
    FAdd,
    IMul,
    FMul,
    SMin,
    UMin,
    FMin,
    SMax,
    UMax,
    FMax,
    And,
    Or,
    Xor,
}

/// What a group instruction does. Its uniform and non-uniform forms are alike here, as all work-items
/// must reach either.
#[derive(Clone, Copy, Debug)]
pub(super) enum GroupOp {
    WaitEvents,
    Elect,
    /// It combines one predicate of each work-item.
    Vote(Reduction),
    AllEqual,
    Broadcast,
    BroadcastFirst,
    Shuffle,
    /// The source is this operation of the work-item's own index and the operand.
    ShuffleBy(LaneOp),
    Rotate,
    Ballot,
    InverseBallot,
    BallotBitExtract,
    BallotBitCount,
    /// It finds a bit of a ballot with this operation.
    BallotFind(LaneOp),
    Reduce(Reduction),
}

impl GroupOp {
    pub(super) fn from_spirv(op: SpirvOp) -> Option<Self> {
        Some(match op {
            SpirvOp::GroupWaitEvents => Self::WaitEvents,
            SpirvOp::GroupNonUniformElect => Self::Elect,
            SpirvOp::GroupAll | SpirvOp::GroupNonUniformAll => Self::Vote(Reduction::And),
            SpirvOp::GroupAny | SpirvOp::GroupNonUniformAny => Self::Vote(Reduction::Or),
            SpirvOp::GroupNonUniformAllEqual => Self::AllEqual,
            SpirvOp::GroupBroadcast | SpirvOp::GroupNonUniformBroadcast => Self::Broadcast,
            SpirvOp::GroupNonUniformBroadcastFirst => Self::BroadcastFirst,
            SpirvOp::GroupNonUniformShuffle => Self::Shuffle,
            SpirvOp::GroupNonUniformShuffleXor => Self::ShuffleBy(LaneOp::BitwiseXor),
            SpirvOp::GroupNonUniformShuffleUp => Self::ShuffleBy(LaneOp::ISub),
            SpirvOp::GroupNonUniformShuffleDown => Self::ShuffleBy(LaneOp::IAdd),
            SpirvOp::GroupNonUniformRotateKHR => Self::Rotate,
            SpirvOp::GroupNonUniformBallot => Self::Ballot,
            SpirvOp::GroupNonUniformInverseBallot => Self::InverseBallot,
            SpirvOp::GroupNonUniformBallotBitExtract => Self::BallotBitExtract,
            SpirvOp::GroupNonUniformBallotBitCount => Self::BallotBitCount,
            SpirvOp::GroupNonUniformBallotFindLSB => Self::BallotFind(LaneOp::FindILsb),
            SpirvOp::GroupNonUniformBallotFindMSB => Self::BallotFind(LaneOp::FindUMsb),
            SpirvOp::GroupIAdd | SpirvOp::GroupNonUniformIAdd => Self::Reduce(Reduction::IAdd),
            SpirvOp::GroupFAdd | SpirvOp::GroupNonUniformFAdd => Self::Reduce(Reduction::FAdd),
            SpirvOp::GroupIMulKHR | SpirvOp::GroupNonUniformIMul => Self::Reduce(Reduction::IMul),
            SpirvOp::GroupFMulKHR | SpirvOp::GroupNonUniformFMul => Self::Reduce(Reduction::FMul),
            SpirvOp::GroupSMin | SpirvOp::GroupNonUniformSMin => Self::Reduce(Reduction::SMin),
            SpirvOp::GroupUMin | SpirvOp::GroupNonUniformUMin => Self::Reduce(Reduction::UMin),
            SpirvOp::GroupFMin | SpirvOp::GroupNonUniformFMin => Self::Reduce(Reduction::FMin),
            SpirvOp::GroupSMax | SpirvOp::GroupNonUniformSMax => Self::Reduce(Reduction::SMax),
            SpirvOp::GroupUMax | SpirvOp::GroupNonUniformUMax => Self::Reduce(Reduction::UMax),
            SpirvOp::GroupFMax | SpirvOp::GroupNonUniformFMax => Self::Reduce(Reduction::FMax),
            SpirvOp::GroupBitwiseAndKHR
            | SpirvOp::GroupNonUniformBitwiseAnd
            | SpirvOp::GroupLogicalAndKHR
            | SpirvOp::GroupNonUniformLogicalAnd => Self::Reduce(Reduction::And),
            SpirvOp::GroupBitwiseOrKHR
            | SpirvOp::GroupNonUniformBitwiseOr
            | SpirvOp::GroupLogicalOrKHR
            | SpirvOp::GroupNonUniformLogicalOr => Self::Reduce(Reduction::Or),
            SpirvOp::GroupBitwiseXorKHR
            | SpirvOp::GroupNonUniformBitwiseXor
            | SpirvOp::GroupLogicalXorKHR
            | SpirvOp::GroupNonUniformLogicalXor => Self::Reduce(Reduction::Xor),
            _ => return None,
        })
    }
}

impl CodeBuilder {
    /// `args` are those after the scope, which has been set.
    pub(super) fn group_operation(&mut self, op: GroupOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (op, args) {
            (GroupOp::WaitEvents, _) => {
                self.set_scope(Scope::Workgroup);
                let semantics = self.literal(Scalar::I32, ALL_MEMORY.bits());
                self.barrier(semantics)
            }
            (GroupOp::Elect, []) => {
                let (zero, id) = (self.literal(Scalar::I32, 0u8), self.work_item()?);
                // It is the first that is active, so all must be.
                self.barrier(zero)?;
                self.map(LaneOp::IEqual, dest, &[id, zero])
            }
            (GroupOp::Vote(reduction), &[predicate]) => {
                let predicate = self.compute(LaneOp::IsNonZero, Scalar::BOOL, &[predicate])?;
                self.combine(reduction, Scan::All, dest, predicate, None)
            }
            (GroupOp::AllEqual, &[value]) => self.all_equal(dest, value),
            (GroupOp::BroadcastFirst, &[value]) => self.broadcast_first(dest, value),
            (GroupOp::Broadcast, &[value, ref id @ ..]) => {
                let id = self.linear_id(id)?;
                self.emitted(MachineOp::Collective(Collective::Broadcast), dest, &[value, id])
            }
            (GroupOp::Shuffle, &[value, source]) => {
                self.emitted(MachineOp::Collective(Collective::Shuffle), dest, &[value, source])
            }
            (GroupOp::ShuffleBy(movement), &[value, operand]) => self.shuffle_by(movement, dest, value, operand),
            (GroupOp::Rotate, &[value, delta, ref cluster @ ..]) => {
                self.rotate(dest, value, delta, cluster.first().copied())
            }
            (GroupOp::Ballot, &[predicate]) => {
                let (predicate, id) = (self.compute(LaneOp::IsNonZero, BALLOT, &[predicate])?, self.work_item()?);
                let (vote, votes) =
                    (self.compute(LaneOp::ShiftLeftLogical, BALLOT, &[predicate, id])?, self.register(BALLOT, 1u8)?);
                self.combine(Reduction::Or, Scan::All, votes, vote, None)?;
                self.emitted(MachineOp::Bitcast, dest, &[votes])
            }
            (GroupOp::InverseBallot, &[ballot]) => {
                let id = self.work_item()?;
                self.ballot_bit(dest, ballot, id)
            }
            (GroupOp::BallotBitExtract, &[ballot, index]) => self.ballot_bit(dest, ballot, index),
            (GroupOp::BallotBitCount, &[scan, ballot]) => {
                let votes = self.votes(ballot, self.scan(scan)?)?;
                self.map(LaneOp::BitCount, dest, &[votes])
            }
            (GroupOp::BallotFind(find), &[ballot]) => {
                let votes = self.votes(ballot, Scan::All)?;
                self.map(find, dest, &[votes])?;
                self.guard(LaneOp::IsNonZero, dest, &[votes])
            }
            (GroupOp::Reduce(reduction), &[scan, value, ref cluster @ ..]) => {
                self.combine(reduction, self.scan(scan)?, dest, value, cluster.first().copied())
            }
            _ => Err(self.wrong_operands()),
        }
    }

    /// `semantics` holds a [`MemorySemantics`].
    pub fn barrier(&mut self, semantics: Reg) -> Result<(), Skip> {
        self.emitted(MachineOp::Collective(Collective::Barrier), Reg::NONE, &[semantics])
    }

    /// A reduction or scan, over each cluster if there is a size for them.
    pub fn combine(
        &mut self,
        reduction: Reduction,
        scan: Scan,
        dest: Reg,
        value: Reg,
        cluster: Option<Reg>,
    ) -> Result<(), Skip> {
        let ty = value.ty;
        let real = |number| ty.format().map_or(0, |format| format.encode(number));
        let (op, identity) = match reduction {
            Reduction::IAdd => (LaneOp::IAdd, 0),
            Reduction::FAdd => (LaneOp::FAdd, 0),
            Reduction::IMul => (LaneOp::IMul, 1),
            Reduction::FMul => (LaneOp::FMul, real(1.0)),
            Reduction::SMin => (LaneOp::s_min, ty.mask() >> 1),
            Reduction::UMin => (LaneOp::u_min, u128::MAX),
            Reduction::FMin => (LaneOp::fmin, real(f64::INFINITY)),
            Reduction::SMax => (LaneOp::s_max, ty.sign_bit()),
            Reduction::UMax => (LaneOp::u_max, 0),
            Reduction::FMax => (LaneOp::fmax, real(f64::NEG_INFINITY)),
            Reduction::And => (LaneOp::BitwiseAnd, u128::MAX),
            Reduction::Or => (LaneOp::BitwiseOr, 0),
            Reduction::Xor => (LaneOp::BitwiseXor, 0),
        };
        let cluster = cluster.unwrap_or_else(|| self.literal(Scalar::I32, u32::MAX));
        let args = [value, self.literal(ty, identity), cluster];
        self.emitted(MachineOp::Collective(Collective::Combine(op.function(), scan)), dest, &args)
    }

    /// Copies between local and global memory. `stride` is for the global side.
    pub fn async_copy(&mut self, [to, from, count, stride]: [Reg; 4], to_local: bool, size: u64) -> Result<(), Skip> {
        self.set_scope(Scope::Workgroup);
        let one = self.literal(Scalar::I32, 1u8);
        let [to_stride, from_stride] = if to_local { [one, stride] } else { [stride, one] };
        self.emitted(
            MachineOp::Collective(Collective::Copy(size)),
            Reg::NONE,
            &[to, from, count, to_stride, from_stride],
        )
    }

    fn scan(&self, group_operation: Reg) -> Result<Scan, Skip> {
        match GroupOperation::from_u32(self.immediate(group_operation)?) {
            Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok(Scan::All),
            Some(GroupOperation::InclusiveScan) => Ok(Scan::Inclusive),
            Some(GroupOperation::ExclusiveScan) => Ok(Scan::Exclusive),
            _ => Err(Skip::unsupported("a partitioned group")),
        }
    }

    /// Its place in its sub-group.
    pub(super) fn work_item(&mut self) -> Result<Reg, Skip> {
        self.query(Query::SubgroupLocalId, Scalar::I32, 1)
    }

    /// The index of the work-item with a local id of one to three parts.
    fn linear_id(&mut self, parts: &[Reg]) -> Result<Reg, Skip> {
        let id = self.concatenate(parts.first().map_or(Scalar::I32, |part| part.ty), parts)?;
        let sizes = self.query(Query::LocalSize, id.ty, 3)?;
        let last_axis = id.len.saturating_sub(1);
        let mut index = id.lane(last_axis);
        for axis in (0..last_axis).rev() {
            let scaled = self.compute(LaneOp::IMul, id.ty, &[index, sizes.lane(axis)])?;
            index = self.compute(LaneOp::IAdd, id.ty, &[scaled, id.lane(axis)])?;
        }
        Ok(index)
    }

    fn broadcast_first(&mut self, dest: Reg, value: Reg) -> Result<(), Skip> {
        let first = self.literal(Scalar::I32, 0u8);
        self.emitted(MachineOp::Collective(Collective::Broadcast), dest, &[value, first])
    }

    fn all_equal(&mut self, dest: Reg, value: Reg) -> Result<(), Skip> {
        let (first, agrees) = (self.register(value.ty, value.len)?, self.register(Scalar::BOOL, 1u8)?);
        self.broadcast_first(first, value)?;
        let equality = if value.ty.format().is_some() { LaneOp::FOrdEqual } else { LaneOp::IEqual };
        let equal = self.compute(equality, Scalar::BOOL, &[first, value])?;
        self.reduce(LaneOp::BitwiseAnd, agrees, equal.lanes())?;
        self.combine(Reduction::And, Scan::All, dest, agrees, None)
    }

    fn shuffle_by(&mut self, movement: LaneOp, dest: Reg, value: Reg, operand: Reg) -> Result<(), Skip> {
        let id = self.work_item()?;
        let source = self.compute(movement, id.ty, &[id, operand])?;
        self.emitted(MachineOp::Collective(Collective::Shuffle), dest, &[value, source])
    }

    fn rotate(&mut self, dest: Reg, value: Reg, delta: Reg, cluster: Option<Reg>) -> Result<(), Skip> {
        let (id, one) = (self.work_item()?, self.literal(Scalar::I32, 1u8));
        let size = cluster.map_or_else(|| self.query(Query::SubgroupMaxSize, id.ty, 1), Ok)?;
        let (moved, mask) =
            (self.compute(LaneOp::IAdd, id.ty, &[id, delta])?, self.compute(LaneOp::ISub, id.ty, &[size, one])?);
        let source = self.compute(LaneOp::bitselect, id.ty, &[id, moved, mask])?;
        self.emitted(MachineOp::Collective(Collective::Shuffle), dest, &[value, source])
    }

    /// A mask of the work-items that `scan` covers.
    pub(super) fn scan_mask(&mut self, scan: Scan) -> Result<Reg, Skip> {
        let end = match scan {
            Scan::All => self.query(Query::SubgroupSize, Scalar::I32, 1)?,
            Scan::Inclusive | Scan::Exclusive => self.work_item()?,
        };
        let (start, one) =
            (self.literal(BALLOT, 1 + u8::from(matches!(scan, Scan::Inclusive))), self.literal(BALLOT, 1u8));
        let past = self.compute(LaneOp::ShiftLeftLogical, BALLOT, &[start, end])?;
        self.compute(LaneOp::ISub, BALLOT, &[past, one])
    }

    fn votes(&mut self, ballot: Reg, scan: Scan) -> Result<Reg, Skip> {
        let (all, mask) = (self.register(BALLOT, 1u8)?, self.scan_mask(scan)?);
        self.emit(MachineOp::Bitcast, all, &[ballot]);
        self.compute(LaneOp::BitwiseAnd, BALLOT, &[all, mask])
    }

    fn ballot_bit(&mut self, dest: Reg, ballot: Reg, index: Reg) -> Result<(), Skip> {
        let (votes, size) = (self.votes(ballot, Scan::All)?, self.query(Query::SubgroupSize, Scalar::I32, 1)?);
        let vote = self.compute(LaneOp::ShiftRightLogical, Scalar::BOOL, &[votes, index])?;
        self.map(LaneOp::UConvert, dest, &[vote])?;
        self.guard(LaneOp::ULessThan, dest, &[index, size])
    }
}
