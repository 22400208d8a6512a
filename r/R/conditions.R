# The package's errors, warnings and messages.

fail <- function(kind, ...) {
  stop(errorCondition(paste0(...), class = c(paste0("ite_", kind, "_error"), "ite_error")))
}

# Says what was assumed.
note <- function(...) {
  message(structure(
    list(message = paste0(..., "\n"), call = NULL),
    class = c("ite_message", "message", "condition")
  ))
}

# `record` is a warning as a summary has it.
caution <- function(record) {
  warning(warningCondition(
    sprintf("%s %s [%s]", record$message, record$remedy, record$kind),
    kind = record$kind, number = record$number %||% NA_real_, remedy = record$remedy,
    voids_claim = isTRUE(record$voids_claim),
    class = c(paste0("ite_warning_", chartr("-", "_", record$kind)), "ite_warning")
  ))
}

listed <- function(words, mark = "'") {
  paste0(mark, words, mark, collapse = ", ")
}

suggestion <- function(word, known) {
  distances <- utils::adist(word, known, ignore.case = TRUE)
  if (any(distances <= 2)) paste0("; did you mean `", known[which.min(distances)], "`?") else ""
}

is_string <- function(x) {
  is.character(x) && length(x) == 1 && !is.na(x)
}
