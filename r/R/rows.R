# The rows of one call, and the columns that its expressions add to them.
#
# `rows` is an environment. It has the user's `data`, the `mask` in which expressions are evaluated, the `columns` that
# the library will get (or a file's `path`), their `count`, and a `recipe` for each added column, for use on new rows.
# `na` has the codes for a missing value that the library will know.

new_rows <- function(data, name = "data") {
  rows <- list2env(list(mask = list(), columns = list(), recipes = list()), parent = emptyenv())
  if (is_string(data)) {
    rows$path <- enc2utf8(path.expand(as.vector(data)))
  } else if (inherits(data, "mids")) {
    fail("data", "`", name, "` has several imputations; analyze each, as in `with(imputed, ite_analyze(...))`")
  } else if (!is.null(data)) {
    rows$data <- as_frame(data, name)
    columns <- as.list(rows$data)
    rows$mask <- columns[!duplicated(names(columns)) & nzchar(rlang::names2(columns))]
    rows$columns <- flattened_all(columns)
    rows$count <- nrow(rows$data)
  }
  rows
}

as_frame <- function(data, name) {
  if (is.data.frame(data)) {
    return(data)
  }
  is_columns <- is.list(data) && rlang::is_named(data) && length(unique(vapply(data, NROW, 0))) == 1
  if (!is_columns && length(dim(data)) != 2) {
    fail("data", "`", name, "` must be a data frame or a file's path, and not of the class ", class(data)[1])
  }
  as.data.frame(data, check.names = FALSE)
}

label_of <- function(expression) {
  if (is.name(expression)) as.character(expression) else paste(trimws(deparse(expression, 500)), collapse = " ")
}

evaluated <- function(rows, quosure, name = rlang::as_label(quosure)) {
  failed <- function(cause) fail("data", "`", name, "` cannot be computed: ", conditionMessage(cause))
  tryCatch(rlang::eval_tidy(quosure, rows$mask), error = failed)
}

# What a name stands for outside the data, or NULL.
outer_value <- function(name, quosure) {
  value <- get0(name, rlang::quo_get_env(quosure))
  if (!is.function(value)) value
}

# The variables of an expression that have a value for each row.
inputs_of <- function(rows, quosure) {
  has_rows <- function(name) name %in% names(rows$mask) || NROW(outer_value(name, quosure)) == rows$count
  Filter(has_rows, all.vars(rlang::quo_squash(quosure)))
}

# Adds a computed column, or the several of a matrix, and gives their names. `role` is the argument that asked for it.
add_column <- function(rows, role, name, quosure, value = evaluated(rows, quosure)) {
  if (!is.null(rows$path)) {
    fail("settings", "`", name, "` cannot be computed from a file; read it into a data frame first")
  }
  rows$count <- rows$count %||% NROW(value)
  if (NROW(value) != rows$count) {
    fail("data", "`", name, "` has ", NROW(value), " values, but there are ", rows$count, " rows")
  }
  parts <- flattened(name, value)
  rows$columns[names(parts)] <- parts
  inputs <- inputs_of(rows, quosure)
  rows$recipes[[name]] <- list(role = role, name = name, quosure = quosure, inputs = inputs, makes = names(parts))
  names(parts)
}

# The positions that `subset` picks.
chosen_rows <- function(rows, quosure) {
  if (!is.null(rows$path)) fail("settings", "`subset` cannot be applied to a file; read it into a data frame first")
  picks <- evaluated(rows, quosure)
  if (is.null(picks)) {
    return(NULL)
  }
  if (is.logical(picks) && length(picks) %in% c(1, rows$count)) {
    if (anyNA(picks)) note("`subset` is NA in ", sum(is.na(picks)), " of the rows, which are left out.")
    return(which(rep_len(picks, rows$count)))
  }
  if (!is.numeric(picks) || !isTRUE(all(abs(picks) <= rows$count, !all(c(-1, 1) %in% sign(picks))))) {
    fail("settings", "`subset` must be TRUE or FALSE for each row, or the numbers of rows")
  }
  seq_len(rows$count)[picks]
}

is_coded <- function(column, codes) {
  if (is.numeric(column)) {
    as.vector(unclass(column)) %in% stats::na.omit(suppressWarnings(as.numeric(codes)))
  } else {
    tolower(trimws(readable(as.character(column)))) %in% tolower(trimws(codes))
  }
}

# R computes with a code as with any value, and the library cannot know it in the result.
check_no_codes <- function(rows, recipe) {
  variables <- all.vars(rlang::quo_squash(recipe$quosure))
  used <- function(input) if (is.data.frame(input)) as.list(input)[names(input) %in% variables] else list(input)
  inputs <- lapply(input_values(rows, recipe), used)
  is_lost <- Reduce(`|`, lapply(rows$columns[recipe$makes], function(made) !is.na(made) & !is_coded(made, rows$na)))
  for (name in names(inputs)) {
    has_code <- Reduce(`|`, lapply(flattened_all(inputs[[name]]), is_coded, rows$na), FALSE)
    if (any((has_code & is_lost)[rows$chosen %||% TRUE])) {
      fail(
        "data", "`", recipe$name, "` is computed from '", name, "', which has a code of `na` ",
        "that R takes for a value; set those cells to NA first"
      )
    }
  }
}

# The table for a job.
prepared <- function(rows) {
  if (length(rows$na) > 0) for (recipe in rows$recipes) check_no_codes(rows, recipe)
  columns <- if (is.null(rows$chosen)) rows$columns else lapply(rows$columns, taken, rows$chosen)
  count <- if (is.null(rows$chosen)) rows$count %||% 0 else length(rows$chosen)
  list(
    columns = rows$path %||% columns, count = count, chosen = rows$chosen, data = rows$data, subgroups = rows$subgroups
  )
}
