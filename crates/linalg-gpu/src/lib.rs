//! Weighted Grams and normal equations on a design that stays on the GPU.
