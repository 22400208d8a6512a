# A study as R states it: a formula, Surv(), and the meaning of a factor's levels.

# The formula and the data, which a pipe passes in the other order.
formula_and_data <- function(formula, data) {
  if (!is.null(formula) && !inherits(formula, "formula") && (is.null(data) || inherits(data, "formula"))) {
    return(list(formula = data, data = formula))
  }
  if (!is.null(formula) && (!inherits(formula, "formula") || length(formula) != 3)) {
    fail("settings", "`formula` must have the form `outcome ~ covariates`")
  }
  list(formula = formula, data = data)
}

# The right side's terms, and the names that it takes away.
formula_terms <- function(formula) {
  failed <- function(cause) fail("settings", "`formula` cannot be read: ", conditionMessage(cause))
  terms <- tryCatch(stats::terms(formula[c(1, length(formula))], allowDotAsName = TRUE), error = failed)
  if (any(attr(terms, "order") > 1)) {
    fail(
      "settings", "`formula` has an interaction, but the learners find those themselves; join the covariates with ",
      "`+`, and name subgroups in `by`. For a product, write `I(a * b)`"
    )
  }
  if (!is.null(attr(terms, "offset"))) fail("settings", "`formula` has an offset; subtract it from the outcome")
  variables <- as.list(attr(terms, "variables"))[-1]
  is_used <- if (length(labels(terms)) > 0) rowSums(attr(terms, "factors")) > 0 else logical(length(variables))
  for (term in Filter(function(term) rlang::is_call(term, c("strata", "|")), variables)) {
    fail(
      "settings", "`", label_of(term), "` has no meaning in `formula`; name dependent rows in `cluster`, ",
      "and the blocks of a randomization in `strata`"
    )
  }
  list(used = variables[is_used], removed = vapply(Filter(is.name, variables[!is_used]), as.character, ""))
}

is_cluster <- function(term) {
  rlang::is_call(term, "cluster", n = 1)
}

# Moves the formula's outcome, and any cluster() term, to the arguments.
with_formula <- function(arguments, formula, terms) {
  clusters <- lapply(Filter(is_cluster, terms$used), `[[`, 2)
  moved <- c(list(outcome = formula[[2]]), rlang::set_names(clusters, rep("cluster", length(clusters))))
  named <- c(names(arguments), names(moved), "covariates")
  for (name in named[duplicated(named)]) fail("settings", "`formula` already gives `", name, "`; give it once")
  c(arguments, lapply(moved, rlang::as_quosure, environment(formula) %||% globalenv()))
}

# Splits Surv(time, status) into two arguments. Surv() itself is not called, since it would turn a third status into NA.
with_status <- function(rows, arguments) {
  outcome <- arguments[["outcome"]]
  if (is.null(outcome) || !rlang::quo_is_call(outcome, "Surv")) {
    return(with_surv_object(rows, arguments))
  }
  signature <- function(time, event, time2, type = "right", ...) NULL
  parts <- parts_of(rlang::quo_set_expr(outcome, match.call(signature, rlang::quo_get_expr(outcome))))
  type <- if (is.null(parts[["type"]])) "right" else rlang::eval_tidy(parts[["type"]])
  if (!identical(setdiff(names(parts), "type"), c("time", "event")) || !isTRUE(type %in% c("right", "mstate"))) {
    fail("settings", "only `Surv(time, status)` can be analyzed: one row for each subject, censored on the right")
  }
  split_outcome(arguments, parts$time, parts$event)
}

split_outcome <- function(arguments, time, status) {
  if (!is.null(arguments[["status"]])) fail("settings", "`Surv()` already gives `status`; give it once")
  arguments[c("outcome", "status")] <- list(time, status)
  arguments
}

with_surv_object <- function(rows, arguments) {
  outcome <- arguments[["outcome"]]
  if (is.null(outcome) || !is.null(rows$path)) {
    return(arguments)
  }
  value <- tryCatch(suppressWarnings(rlang::eval_tidy(outcome, rows$mask)), error = function(cause) NULL)
  if (!inherits(value, "Surv")) {
    return(arguments)
  }
  if (!attr(value, "type") %in% c("right", "mright")) {
    fail("settings", "only `Surv(time, status)` can be analyzed: one row for each subject, censored on the right")
  }
  name <- column_name("outcome", outcome)
  time <- add_column(rows, "outcome", paste0(name, "[time]"), rlang::quo(surv_time(!!outcome)))
  status <- add_column(rows, "status", paste0(name, "[status]"), rlang::quo(surv_status(!!outcome)))
  split_outcome(arguments, rlang::quo(!!time), rlang::quo(!!status))
}

surv_time <- function(times) {
  unclass(times)[, "time"]
}

surv_status <- function(times) {
  status <- unclass(times)[, "status"]
  states <- attr(times, "states")
  if (is.null(states)) status else factor(status, 0:length(states), c("censored", states))
}

# A difftime outcome keeps its own units, and `horizon` is in those.
with_time_units <- function(rows, settings) {
  name <- settings[["outcome"]]
  times <- if (!is.null(name)) rows$columns[[name]]
  if (!inherits(times, "difftime")) {
    return(settings)
  }
  unit <- rows$time_unit %||% units(times)
  rows$columns[[name]] <- as.double(times, units = unit)
  rows$time_unit <- unit
  if (inherits(settings[["horizon"]], "difftime")) settings$horizon <- as.double(settings$horizon, units = unit)
  settings
}

# The covariates of a formula, as the settings `covariates` or `exclude`.
with_covariates <- function(rows, settings, terms, environment) {
  is_dot <- vapply(terms$used, identical, NA, quote(.))
  used <- Filter(Negate(is_cluster), terms$used[!is_dot])
  quosures <- lapply(used, rlang::as_quosure, environment)
  responses <- unlist(settings[response_roles])
  named <- as.character(unlist(lapply(quosures, term_columns, rows = rows, responses = responses)))
  removed <- lapply(terms$removed, function(name) names(flattened(name, rows$mask[[name]])))
  removed <- c(settings[["exclude"]], unlist(removed))
  settings$exclude <- NULL
  if (any(is_dot)) {
    if (is.null(rows$data) && is.null(rows$path)) fail("settings", "`.` in `formula` needs `data`")
    if (!any(vapply(used, is.name, NA))) {
      return(c(settings, list(exclude = setdiff(removed, named))))
    }
    # A column with a role is a covariate only if it is named, so they must all be listed.
    if (!is.null(rows$path)) fail("settings", "with a file, `formula` can have `.` or names, but not both")
    named <- c(named, setdiff(names(rows$columns), c(role_columns(rows, settings), spent_columns(rows))))
  }
  c(settings, list(covariates = setdiff(named, c(removed, settings[["treatment"]]))))
}

term_columns <- function(quosure, rows, responses) {
  expression <- rlang::quo_get_expr(quosure)
  for (role in names(responses)[is.call(expression) & responses %in% all.vars(expression)]) {
    fail("settings", "the covariate `", label_of(expression), "` is computed from the ", role, "; leave it out")
  }
  bare <- if (is.name(expression)) bare_columns(rows, quosure)
  if (is.name(expression) && !is.null(rows$path)) bare <- as.character(expression)
  bare %||% add_column(rows, "covariates", label_of(expression), quosure)
}

# The columns that the settings give a role, in any letter case as the library matches them.
role_columns <- function(rows, settings) {
  amounts <- sub(".*=", "", unlist(strsplit(as.character(settings[intersect(amount_roles, names(settings))]), ",")))
  patterns <- c(unlist(settings[c(column_roles, "keep")]), amounts)
  matches <- function(pattern) {
    ends <- match(strsplit(pattern, ":", fixed = TRUE)[[1]], names(rows$columns))
    if (pattern %in% names(rows$columns)) {
      pattern
    } else if (length(ends) == 2 && !anyNA(ends)) {
      names(rows$columns)[ends[1]:ends[2]]
    } else {
      grep(utils::glob2rx(pattern), names(rows$columns), ignore.case = TRUE, value = TRUE)
    }
  }
  unlist(lapply(patterns, matches))
}

# The columns that are no covariates unless they are named: those that the outcome or the treatment was computed from,
# and those that were computed for another purpose.
spent_columns <- function(rows) {
  spent <- function(recipe) {
    is_response <- recipe$role %in% c("outcome", "status", "treatment", "received", "id")
    if (is_response) recipe$inputs else if (recipe$role == "by") recipe$makes
  }
  intersect(unlist(lapply(rows$recipes, spent)), names(rows$columns))
}

# The settings of a study. It adds the computed columns to `rows`.
study_settings <- function(rows, arguments, formula = NULL) {
  terms <- if (!is.null(formula)) formula_terms(formula)
  if (!is.null(formula)) arguments <- with_formula(arguments, formula, terms)
  arguments <- with_status(rows, arguments)
  # Without data, the outcome shows how many rows there are.
  settings <- settled(rows, arguments[order(rlang::names2(arguments) != "outcome")])
  if (is.null(rows$count) && is.null(rows$path)) fail("settings", "`data` is needed, since no outcome was found")
  settings <- with_time_units(rows, settings)
  if (!is.null(formula)) settings <- with_covariates(rows, settings, terms, environment(formula) %||% globalenv())
  if (!is.null(arguments[["subset"]])) rows$chosen <- chosen_rows(rows, arguments[["subset"]])
  rows$subgroups <- settings[["by"]]
  # To the library, an empty list is the default of all columns.
  if (identical(settings[["covariates"]], character())) settings$exclude <- "*"
  settings
}

# What a new study's settings leave open, by R's conventions.
completed <- function(rows, settings) {
  if (is.null(settings[["covariates"]])) settings$exclude <- c(settings[["exclude"]], spent_columns(rows))
  with_endings(rows, with_outcome_levels(rows, with_arm_levels(rows, settings)))
}
