# Arguments that name columns: bare, as strings, or by an expression that computes one.

# The columns that a bare name stands for, or NULL if it is a variable of the caller's. A name that is neither is left
# to the library, which suggests the nearest.
bare_columns <- function(rows, quosure) {
  name <- rlang::as_name(quosure)
  if (name %in% names(rows$mask)) {
    return(names(flattened(name, rows$mask[[name]])))
  }
  value <- outer_value(name, quosure)
  is_null <- is.null(value) && identical(get0(name, rlang::quo_get_env(quosure), ifnotfound = NA), NULL)
  if (is.null(value) && !is_null || !is.null(rows$path) && !is.character(value) && length(value) > 1) name
}

has_row_values <- function(rows, value) {
  if (is.null(rows$count)) {
    return(is.null(rows$path) && NROW(value) > 1)
  }
  NROW(value) == rows$count && !(is.character(value) && all(value %in% names(rows$columns))) && rows$count > 1
}

# Names of columns, or whatever else the argument's value is.
resolved <- function(rows, role, quosure) {
  bare <- if (rlang::quo_is_symbol(quosure)) bare_columns(rows, quosure)
  if (!is.null(bare)) {
    return(bare)
  }
  value <- evaluated(rows, quosure)
  if (inherits(value, "formula") && length(value) == 2) {
    terms <- lapply(formula_terms(value)$used, rlang::as_quosure, environment(value))
    return(unlist(lapply(terms, resolved, rows = rows, role = role)))
  }
  if (!has_row_values(rows, value)) {
    return(value)
  }
  # Such as `study$arm`, which is that column and no copy of it.
  own <- if (rlang::quo_is_call(quosure, c("$", "[[", "[", "get"))) Filter(function(x) identical(x, value), rows$mask)
  if (length(own) > 0) {
    return(names(flattened(names(own)[1], value)))
  }
  name <- column_name(role, quosure)
  # Each arm may have an amount of its own.
  if (name == paste0("(", role, ")")) name <- utils::tail(make.unique(c(names(rows$columns), name)), 1)
  add_column(rows, role, name, quosure, value)
}

column_name <- function(role, quosure) {
  expression <- rlang::quo_squash(quosure)
  name <- if (is.language(expression)) label_of(expression)
  # In an amount, the library would take "=" for an arm's.
  if (is.null(name) || role %in% names_of_kind("amount") && grepl("[=,]", name)) paste0("(", role, ")") else name
}

parts_of <- function(quosure) {
  lapply(rlang::call_args(rlang::quo_get_expr(quosure)), rlang::as_quosure, rlang::quo_get_env(quosure))
}

checked_names <- function(rows, role, value, most = Inf) {
  if (!is.null(value) && (!is.character(value) || length(value) > most)) {
    count <- if (!is.null(rows$count)) paste0(" of the ", rows$count, " rows") else " row"
    what <- if (most == 1 || role == "outcome") "a column" else "columns"
    fail("settings", "`", role, "` must name ", what, ", or have a value for each", count)
  }
  value
}

column_role <- function(rows, role, quosure) {
  checked_names(rows, role, resolved(rows, role, quosure), most = 1)
}

# One outcome, or several as in `cbind(a, b)` or `c(a, b)`. Of vectors that are no columns, `c()` is still their values.
outcome_role <- function(rows, quosure) {
  is_column <- function(part) !is.null(rows$path) || rlang::as_label(part) %in% names(rows$mask)
  is_list <- rlang::quo_is_call(quosure, "cbind") ||
    rlang::quo_is_call(quosure, "c") && all(vapply(parts_of(quosure), is_column, NA))
  parts <- if (is_list) parts_of(quosure) else list(quosure)
  unname(unlist(lapply(parts, function(part) checked_names(rows, "outcome", resolved(rows, "outcome", part)))))
}

list_role <- function(rows, role, quosure) {
  if (rlang::quo_is_call(quosure, c("c", "list"))) {
    return(as.character(unlist(lapply(parts_of(quosure), list_role, rows = rows, role = role))))
  }
  if (rlang::quo_is_call(quosure, ":") && all(vapply(parts_of(quosure), rlang::quo_is_symbol, NA))) {
    return(paste(vapply(parts_of(quosure), rlang::as_name, ""), collapse = ":"))
  }
  checked_names(rows, role, resolved(rows, role, quosure))
}

amount_role <- function(rows, role, quosure) {
  if (rlang::quo_is_call(quosure, c("c", "list")) && rlang::is_named(parts_of(quosure))) {
    return(by_arm(role, lapply(parts_of(quosure), resolved, rows = rows, role = role)))
  }
  value <- resolved(rows, role, quosure)
  if (length(value) > 1 || is.list(value)) by_arm(role, value) else unname(value)
}

by_arm <- function(role, amounts) {
  if (!rlang::is_named(amounts) || any(lengths(amounts) != 1) || length(amounts) > 100) {
    fail("settings", "`", role, "` must be a number, a column, a value for each row, or one for each arm by its name")
  }
  if (any(vapply(amounts, is_duration, NA))) fail("settings", "`", role, "` must be plain numbers, and no durations")
  paste0(names(amounts), "=", vapply(amounts, word_text, ""), collapse = ",")
}

# The value of each argument, as the library takes it.
settled <- function(rows, arguments) {
  settle <- function(name, quosure) {
    if (name == "outcome") {
      outcome_role(rows, quosure)
    } else if (name %in% names_of_kind("column")) {
      column_role(rows, name, quosure)
    } else if (name %in% names_of_kind("amount")) {
      amount_role(rows, name, quosure)
    } else if (name %in% names_of_kind("columns")) {
      list_role(rows, name, quosure)
    } else {
      rlang::eval_tidy(quosure)
    }
  }
  arguments <- arguments[setdiff(names(arguments), "subset")]
  settings <- Filter(Negate(is.null), Map(settle, rlang::names2(arguments), arguments))
  rows$na <- setdiff(c(rows$na, word_text(settings[["na"]])), word_text(settings[["not_na"]]))
  settings
}
