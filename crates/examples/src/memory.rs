//! What the machine has left, and what this process has taken.

/// Free memory and swap in bytes, where the system says.
pub(crate) fn available_memory() -> Option<f64> {
    let report = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = |key: &str| -> Option<f64> {
        report.split_once(key)?.1.split_whitespace().next()?.parse().ok()
    };
    Some((kibibytes("MemAvailable:")? + kibibytes("SwapFree:")?) * 1024.0)
}

/// The most bytes that this process has had in memory, where the system says.
pub(crate) fn peak_memory() -> Option<u64> {
    let report = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = report.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
