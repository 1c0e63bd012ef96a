#![doc = include_str!("../README.md")]

mod centring;
mod predict;
mod rows;

pub use gramlin_linalg_gpu::{
    AsMatrix, AsVector, Design, DesignMatrix, Error, Executor, Penalty, Place, Result, faer,
};
