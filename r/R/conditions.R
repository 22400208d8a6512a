# The package's errors, warnings and messages.

fail <- function(kind, ...) {
  stop(errorCondition(paste0(...), class = c(paste0("ite_", kind, "_error"), "ite_error")))
}

# A stop: the checks of these `kinds` found what would make the numbers wrong.
fail_study <- function(message, kinds) {
  stop(errorCondition(message, kinds = kinds, class = c("ite_study_error", "ite_data_error", "ite_error")))
}

# The library's text, with each list that it suggests as it is typed in R: `accept="a,b"` is `accept = c("a", "b")`.
in_r_syntax <- function(text) {
  places <- gregexpr(paste0("`(", paste(list_names(), collapse = "|"), ')="[^"`]*"`'), text)
  typed <- function(setting) {
    parts <- strsplit(setting, '[`="]+')[[1]]
    items <- strsplit(sub('^[^"]*"(.*)"`$', "\\1", setting), ",", fixed = TRUE)[[1]]
    paste0("`", parts[2], " = ", label_of(items), "`")
  }
  regmatches(text, places) <- lapply(regmatches(text, places), vapply, typed, "")
  text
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
    in_r_syntax(sprintf("%s %s [%s]", record$message, record$remedy, record$kind)),
    kind = record$kind, number = record$number %||% NA_real_, remedy = in_r_syntax(record$remedy),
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
