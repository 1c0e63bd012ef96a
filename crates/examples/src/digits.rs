//! Numbers in the tables that the programs print.

/// Ten significant digits, with an exponent only where it is shorter.
pub(crate) fn digits(value: f64) -> String {
    if value == 0.0 || value == 1.0 {
        value.abs().to_string()
    } else if (1e-4..1e9).contains(&value.abs()) {
        let decimals = (9.0 - value.abs().log10().floor()) as usize;
        format!("{value:.decimals$}")
    } else {
        format!("{value:.9e}")
    }
}
