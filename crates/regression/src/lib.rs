#![doc = include_str!("../README.md")]

pub use gramlin_linalg_gpu::{
    AsMatrix, AsVector, Design, DesignMatrix, Error, Executor, Penalty, Place, Result, faer,
};
