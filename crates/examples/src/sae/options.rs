//! The command line of `sae`.

use super::model::{Lane, Model, Sizes};
use crate::memory::available_memory;
use anyhow::{Result, ensure};
use clap::value_parser;
use gramlin_arrow_schur::{Method, Pcg, Preconditioner};

/// Fits a generated sparse autoencoder by Levenberg-Marquardt. GRAMLIN_DEVICE=auto|cpu|gpu|gpu:N
/// chooses where its systems are solved.
#[derive(Debug, clap::Parser)]
#[command(name = "sae", allow_negative_numbers = true)]
pub struct Options {
    /// Where an atom's coefficients may lie
    #[arg(long, value_enum, default_value_t = Lane::Sparse)]
    lane: Lane,
    /// How each system is solved
    #[arg(long, value_enum, default_value_t = Route::BlockJacobi)]
    method: Route,
    /// The number of rows
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = value_parser!(u32).range(1..))]
    rows: u32,
    /// The number of channels in a row
    #[arg(long, value_name = "P", default_value_t = 16, value_parser = value_parser!(u32).range(1..=4096))]
    channels: u32,
    /// The number of atoms
    #[arg(long, value_name = "K", default_value_t = 12, value_parser = value_parser!(u32).range(1..))]
    atoms: u32,
    /// The number of basis functions of each atom
    #[arg(long, value_name = "M", default_value_t = 4, value_parser = value_parser!(u32).range(1..=64))]
    basis: u32,
    /// The number of directions that each true curve spans
    #[arg(long, value_name = "R", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rank: u32,
    /// The number of atoms in each row
    #[arg(long, value_name = "Q", default_value_t = 2, value_parser = value_parser!(u32).range(1..=64))]
    active: u32,
    /// A fit that needs more steps fails
    #[arg(long, value_name = "STEPS", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    max_steps: u32,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Route {
    /// Conjugate gradients with block Jacobi
    BlockJacobi,
    /// Conjugate gradients with scalar Jacobi
    ScalarJacobi,
    /// Forms and factors the Schur complement
    Direct,
}

impl Options {
    /// The seeded model.
    pub fn model(&self) -> Result<Model> {
        let Self { rows, channels, atoms, basis, rank, active, .. } = *self;
        ensure!(active <= atoms, "--active is {active}, but there are only {atoms} atom(s)");
        ensure!(rank <= channels, "--rank is {rank}, but there are only {channels} channel(s)");
        let bytes = self.bytes();
        ensure!(
            available_memory().is_none_or(|available| bytes <= available),
            "this model needs about {:.1} GB, which is more memory than is available",
            bytes / 1e9
        );
        let [rows, channels, atoms, basis, rank, active] =
            [rows, channels, atoms, basis, rank, active].map(|size| size as usize);
        Ok(Model::generate(self.lane, Sizes { rows, channels, atoms, basis, rank, active }))
    }

    /// How each system is solved.
    pub fn method(&self) -> Method {
        let pcg = |preconditioner| Method::Pcg(Pcg::new().preconditioner(preconditioner));
        match self.method {
            Route::BlockJacobi => pcg(Preconditioner::BlockJacobi),
            Route::ScalarJacobi => pcg(Preconditioner::ScalarJacobi),
            Route::Direct => Method::Direct,
        }
    }

    /// The most steps.
    pub fn max_steps(&self) -> usize {
        self.max_steps as usize
    }

    /// While values are replaced, the operands are held as described and twice as packed.
    fn bytes(&self) -> f64 {
        const COPIES: f64 = 4.0;
        const BOOKKEEPING: f64 = 16.0;
        let [n, p, atoms, m, r, q] =
            [self.rows, self.channels, self.atoms, self.basis, self.rank, self.active]
                .map(f64::from);
        let (r, cross, frame) = match self.lane {
            Lane::Sparse => (p, q * (p + 2.0 * m), 0.0),
            Lane::Framed => (r, q * q * m * r, r * r),
        };
        let blocks = (atoms * atoms).min(n * q * q) * (m * m + frame + BOOKKEEPING);
        let operands = n * (cross + q * q + BOOKKEEPING) + blocks + atoms * (m * m + BOOKKEEPING);
        8.0 * (COPIES * operands + n * p + atoms * r * (p + BOOKKEEPING * m))
    }
}
