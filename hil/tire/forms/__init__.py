"""The forms of coefficients. Each has a kernel that yields `Factors` from load, camber and pressure."""
