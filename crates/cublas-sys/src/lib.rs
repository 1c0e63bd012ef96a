//! A table of cuBLAS functions, loaded at run time.
