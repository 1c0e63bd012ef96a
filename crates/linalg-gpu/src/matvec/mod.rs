//! Products of a design with a vector.

mod cpu;
