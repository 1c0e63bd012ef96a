//! The material, and what a step gives at one point.

/// A symmetric tensor in Mandel's notation: xx, yy, zz, then the three shears times √2.
pub type Tensor = [f64; 6];

/// Isotropic elasticity with Norton's creep, ṗ = ṗ₀ (q / K)ᵐ, where q is von Mises' stress.
///
/// The kernel takes it by value, so its fields are those of the kernel's `Norton`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Norton {
    /// Lamé's first constant λ, in MPa.
    pub lambda: f64,
    /// The shear modulus μ, in MPa.
    pub mu: f64,
    /// K, in MPa.
    pub drag_stress: f64,
    /// ṗ₀ Δt: the creep over the step when q is K.
    pub creep_at_drag_stress: f64,
    /// m.
    pub exponent: u32,
    /// A point that needs more Newton iterations fails.
    pub max_iterations: u32,
}

impl Norton {
    /// A hot steel: E = 200 GPa, ν = 0.3, K = 100 MPa and ṗ₀ = 10⁻⁴ a second.
    pub fn steel(exponent: u32, seconds: f64, max_iterations: u32) -> Self {
        let (young, poisson) = (200e3, 0.3);
        Self {
            lambda: young * poisson / ((1.0 + poisson) * (1.0 - 2.0 * poisson)),
            mu: young / (2.0 * (1.0 + poisson)),
            drag_stress: 100.0,
            creep_at_drag_stress: 1e-4 * seconds,
            exponent,
            max_iterations,
        }
    }

    /// Hooke's law on the first six entries of `elastic_strain`.
    pub(super) fn stress(&self, elastic_strain: &[f64]) -> Tensor {
        let pressure = self.lambda * elastic_strain[..3].iter().sum::<f64>();
        std::array::from_fn(|i| {
            2.0 * self.mu * elastic_strain[i] + if i < 3 { pressure } else { 0.0 }
        })
    }
}

/// One point at the end of the step. If it failed, its stress and tangent are NaN.
#[derive(Clone, Copy, Debug)]
pub struct Response {
    /// σ, in MPa.
    pub stress: Tensor,
    /// The consistent tangent: entry j is ∂σ/∂εⱼ.
    pub tangent: [Tensor; 6],
    /// The Newton iterations taken.
    pub iterations: u32,
}

impl Response {
    pub(super) fn failure(iterations: u32) -> Self {
        Self { stress: [f64::NAN; 6], tangent: [[f64::NAN; 6]; 6], iterations }
    }

    /// Whether a Jacobian was singular or not finite, or the iterations ran out.
    pub fn failed(&self) -> bool {
        self.stress[0].is_nan()
    }
}

/// The largest magnitude, or NaN if there is one.
pub(super) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
