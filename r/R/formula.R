# A study as R states it: a formula, and the settings that follow from it.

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
  variables <- as.list(attr(terms, "variables"))[-1]
  for (term in Filter(function(term) rlang::is_call(term, "offset"), variables)) {
    fail(
      "settings", "`", label_of(term), "` has no meaning in `formula`, since effects are differences in the outcome ",
      "itself. For a rate, name the exposure in `per`, as in `events ~ age, per = years`. What was known before ",
      "treatment can be a covariate"
    )
  }
  is_used <- if (length(labels(terms)) > 0) rowSums(attr(terms, "factors")) > 0 else logical(length(variables))
  for (term in Filter(function(term) rlang::is_call(term, c("strata", "frailty", "Error", "|", "||")), variables)) {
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
    taken_away <- c(named, removed, role_columns(rows, settings), spent_columns(rows))
    named <- c(named, unlisted(setdiff(names(rows$columns), taken_away)))
  }
  c(settings, list(covariates = setdiff(named, c(removed, settings[["treatment"]], settings[["dose"]]))))
}

# Columns as ranges of one. The library takes these as it does by default, and so leaves out any that identifies the
# subjects. It has no name for a row index, such as readr's `...1`.
unlisted <- function(names) {
  names <- grep("^\\s*$|^([.]{3}|Unnamed: )[0-9]+$", names, value = TRUE, invert = TRUE)
  ifelse(grepl("[:*?]", names), names, paste0(names, ":", names))
}

term_columns <- function(quosure, rows, responses) {
  expression <- rlang::quo_get_expr(quosure)
  for (role in sub("[0-9]+$", "", names(responses))[is.call(expression) & responses %in% all.vars(expression)]) {
    fail("settings", "the covariate `", label_of(expression), "` is computed from the ", role, "; leave it out")
  }
  bare <- if (is.name(expression)) bare_columns(rows, quosure)
  if (is.name(expression) && !is.null(rows$path)) bare <- as.character(expression)
  bare %||% add_column(rows, "covariates", label_of(expression), quosure)
}

# The columns that the settings give a role, in any letter case as the library matches them.
role_columns <- function(rows, settings) {
  # An arm's label may have a comma, and its amount has none.
  amounts <- as.character(settings[intersect(names_of_kind("amount"), names(settings))])
  amounts <- c(amounts, unlist(regmatches(amounts, gregexpr("(?<==)[^,=]+(?=,|$)", amounts, perl = TRUE))))
  patterns <- c(unlist(settings[c(names_of_kind("column"), "keep", "auxiliary")]), amounts)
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
    is_response <- recipe$role %in% c("outcome", "status", "treatment", "dose", "received", "id", "per", "auxiliary")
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
