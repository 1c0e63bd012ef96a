//! A vector load whose last lane lies past the end, which the sanitizer must catch.

fn main() {
    let entries = vec![1.0_f64; 7];
    let lanes = unsafe { entries.as_ptr().add(4).cast::<[f64; 4]>().read_unaligned() };
    std::hint::black_box(lanes);
}
