//! Which endpoint and key each combination of settings gives.
