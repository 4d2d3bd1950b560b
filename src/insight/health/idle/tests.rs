//! Jobs are played look by look, from lines in the form of `sstat`.
