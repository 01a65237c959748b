//! The calls to OpenMP's device runtime around a target region. They stay imports, so both front ends meet them.

use crate::program::{CodeBuilder, MachineOp, Reg};

impl CodeBuilder {
    /// Translates a call to `symbol`, and says whether it is one of them.
    pub fn openmp_runtime(&mut self, symbol: &str, dest: Reg) -> bool {
        match (symbol, dest.len) {
            // Each thread is told to run the region, as in SPMD mode.
            ("__kmpc_target_init", 1) => {
                let runs_region = self.literal(dest.ty, u128::MAX);
                self.emit(MachineOp::Copy, dest, &[runs_region]);
                true
            }
            (symbol, lanes) => symbol == "__kmpc_target_deinit" && lanes == 0,
        }
    }
}
