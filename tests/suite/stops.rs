//! Findings that would make the numbers wrong end the run, and innocent studies go on.
