//! Decides whether a dense linear algebra operation is worth a GPU.
