//! The registers and local memory of each kernel, read from `ptxas -v`.

/// What one kernel needs. Sizes are in bytes.
#[derive(Debug, Default, PartialEq)]
pub struct Usage {
    pub kernel: String,
    pub registers: u32,
    pub shared: u32,
    pub stack: u32,
    pub spill_stores: u32,
}

impl Usage {
    pub fn parse_all(report: &str) -> Vec<Self> {
        let mut kernels: Vec<Self> = Vec::new();
        for line in report.lines() {
            if let Some((_, rest)) = line.split_once("Compiling entry function '") {
                let kernel = rest.split('\'').next().unwrap_or_default().to_owned();
                kernels.push(Self { kernel, ..Self::default() });
            } else if let Some(usage) = kernels.last_mut() {
                // Functions that a kernel calls are listed after it, and count towards it.
                usage.registers += number_before(line, " registers");
                usage.shared += number_before(line, " bytes smem");
                usage.stack += number_before(line, " bytes stack frame");
                usage.spill_stores += number_before(line, " bytes spill stores");
            }
        }
        kernels.sort_by(|a, b| a.kernel.cmp(&b.kernel));
        kernels
    }

    /// An array that falls into local memory counts as spilled too.
    pub fn spilled(&self) -> u32 {
        self.stack.max(self.spill_stores)
    }
}

fn number_before(line: &str, unit: &str) -> u32 {
    line.split_once(unit).and_then(|(head, _)| head.rsplit(' ').next()?.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_kernel_of_a_report() {
        let kernels = Usage::parse_all(
            "ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'wide' for 'sm_80'
ptxas info    : Function properties for wide
    24 bytes stack frame, 20 bytes spill stores, 36 bytes spill loads
ptxas info    : Used 255 registers, 4096 bytes smem, 392 bytes cmem[0]
ptxas info    : Compiling entry function 'narrow' for 'sm_80'
ptxas info    : Function properties for narrow
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 40 registers, 392 bytes cmem[0]",
        );
        let narrow = Usage { kernel: "narrow".into(), registers: 40, ..Usage::default() };
        let wide = Usage {
            kernel: "wide".into(),
            registers: 255,
            shared: 4096,
            stack: 24,
            spill_stores: 20,
        };
        assert_eq!([wide.spilled(), narrow.spilled()], [24, 0]);
        assert_eq!(kernels, [narrow, wide]);
    }
}
