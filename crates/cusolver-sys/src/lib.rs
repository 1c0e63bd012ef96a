//! A table of cuSOLVER functions, loaded at run time.
