//! The command line of `material_point`.

use super::{Norton, Response, Tensor};
use crate::memory::available_memory;
use anyhow::{Context, Result, ensure};
use clap::value_parser;
use gramlin_testkit::Rng;

const SEED: u64 = 1;

/// Takes one implicit step of Norton viscoplasticity at many points, and forms each one's consistent
/// tangent. GRAMLIN_DEVICE=auto|cpu|gpu|gpu:N chooses where.
#[derive(Debug, clap::Parser)]
#[command(name = "material_point", allow_negative_numbers = true)]
pub struct Options {
    /// The number of material points
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..))]
    points: u32,
    /// Each component of each point's strain is drawn between -E and E
    #[arg(long, value_name = "E", default_value_t = 1e-3, value_parser = positive)]
    strain: f64,
    /// The length of the step
    #[arg(long, value_name = "SECONDS", default_value_t = 1.0, value_parser = positive)]
    time_step: f64,
    /// Norton's exponent
    #[arg(long, value_name = "M", default_value_t = 5, value_parser = value_parser!(u32).range(1..=30))]
    exponent: u32,
    /// A point that needs more Newton iterations fails
    #[arg(long, value_name = "K", default_value_t = 100, value_parser = value_parser!(u32).range(1..=1000))]
    max_iterations: u32,
}

impl Options {
    /// The material and the step.
    pub fn law(&self) -> Norton {
        Norton::steel(self.exponent, self.time_step, self.max_iterations)
    }

    /// Each point's seeded strain.
    pub fn strains(&self) -> Result<Vec<Tensor>> {
        // On the way to and from a GPU, the host holds each array in two layouts.
        let bytes = 2.0 * f64::from(self.points) * size_of::<(Tensor, Response)>() as f64;
        let too_large = || {
            format!(
                "{} points need {:.1} GB, which is more memory than is available; lower --points",
                self.points,
                bytes / 1e9
            )
        };
        ensure!(available_memory().is_none_or(|available| bytes <= available), too_large());
        let (mut strains, mut random) = (Vec::new(), Rng::new(SEED));
        strains.try_reserve_exact(self.points as usize).ok().with_context(too_large)?;
        strains.resize_with(self.points as usize, || {
            std::array::from_fn(|_| self.strain * (2.0 * random.open_unit() - 1.0))
        });
        Ok(strains)
    }
}

fn positive(text: &str) -> Result<f64> {
    let value: f64 = text.parse()?;
    ensure!(value.is_normal() && value > 0.0, "it must be finite and above 0");
    Ok(value)
}
