//! Files as they are really saved: each gives the right values, or a message that names the cause.
