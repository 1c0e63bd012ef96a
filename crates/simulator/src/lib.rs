//! A strict PTX interpreter behind stand-ins for the CUDA driver, cuBLAS and cuSOLVER.

mod ptx;
