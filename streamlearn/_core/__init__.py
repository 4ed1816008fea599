"""What every family shares: input, feature index, scaler, state export, BLAS and SIMD."""
