#' A model for subjects who have no outcome yet
#'
#' `ite_fit()` learns and calibrates a model that gives new subjects intervals for both outcomes and for their effect.
#' Without a treatment, it predicts the outcome itself.
#'
#' @inheritParams ite_analyze
#' @param treatment The column of the treatment, or `NULL` for a dose or for plain prediction.
#' @param target A data frame with the covariates of rows like those to come. Intervals, averages and the rule are then
#'   for people like them.
#' @param id A column that identifies the rows, and is no covariate.
#' @return A model of the class `ite_model`, for [predict()][ite_predict] and [ite_evaluate()]. It prints and
#'   [tidies][ite_tidiers] like a [result][ite_result]. `$columns` are those that it needs of new rows. Keep it with
#'   [saveRDS()] or [ite_save()].
#' @examples
#' set.seed(1)
#' study <- ite_generate(rows = 400, dim = 3)
#' model <- ite_fit(outcome ~ poly(x1, 2) + x2, data = study, treatment = treatment, learner = "linear")
#' predict(model, data.frame(x1 = c(0.2, 0.8), x2 = 0.5))
#'
#' plain <- ite_fit(mag ~ ., data = quakes[1:900, ], learner = "linear")
#' predict(plain, quakes[901:905, ])
#' @export
ite_fit <- function(formula = NULL, data = NULL, treatment = NULL, ..., subset = NULL, target = NULL,
                    propensity = NULL, strata = NULL, cluster = NULL, weight = NULL,
                    treated = NULL, control = NULL, arms = NULL, dose = NULL, at = NULL, shift = NULL,
                    event = NULL, horizon = NULL, competing = NULL, received = NULL,
                    by = NULL, group = NULL, better = NULL, cost = NULL, budget = NULL,
                    alpha = NULL, confidence = NULL, learner = NULL, id = NULL, seed = NULL) {
  arguments <- captured("ite_fit", keyword_names("fit"), c("formula", "data", "target"))
  given <- formula_and_data(formula, data)
  rows <- new_rows(given$data)
  settings <- seeded(completed(rows, study_settings(rows, arguments, given$formula)))
  settings$no_treatment <- settings[["no_treatment"]] %||% is.null(c(settings[["treatment"]], settings[["dose"]]))
  freeze_recipes(rows)
  tables <- list(prepared(rows))
  if (!is.null(target)) {
    others <- new_rows(target, "target")
    others$na <- rows$na
    apply_recipes(others, recipes_for(rows$recipes, "covariates"))
    tables[[2]] <- prepared(others)
  }
  call <- named_call(match.call(), formula, given)
  found <- run_job("fit", settings, tables, call = call_text(call, settings))
  model <- new_model(found, call, rows, settings, formula = given$formula)
  if (!is.null(settings[["model"]])) check_portable(model)
  with_warnings(model)
}

# `reading` is what R did to the study's columns, so that it can do the same to new rows.
new_model <- function(found, call, rows = NULL, settings = list(), ...) {
  endings <- if (!is.null(settings[["status"]])) c("status", "event", "censored", "competing")
  reading <- list(
    recipes = rows$recipes, time_unit = rows$time_unit, na = rows$na,
    responses = settings[intersect(c("outcome", endings), names(settings))]
  )
  new_report(found, call, "ite_model", columns = found$columns, ..., bytes = found$model, reading = reading)
}

checked_model <- function(model) {
  if (inherits(model, "ite_calibration")) model <- model$model
  if (!inherits(model, "ite_model")) {
    fail("settings", "`model` must come from ite_fit(), ite_calibrate() or ite_load()")
  }
  model
}

# New rows, with the columns that the model's formula computes.
rows_for <- function(model, newdata) {
  if (is.null(newdata)) fail("settings", "`newdata` is needed: the rows to apply the model to")
  rows <- new_rows(newdata, "newdata")
  rows$na <- model$reading$na
  recipes <- recipes_for(model$reading$recipes, scoring_roles)
  apply_recipes(rows, recipes, model$columns)
  rows
}

#' Apply a model to new rows
#'
#' `predict()` gives the table. `ite_predict()` gives it together with its summary and report.
#'
#' Columns are matched by name, and the formula's transformations are applied again. A row's result depends on that row
#' and the model alone, unless `budget` or `spend` is given here.
#'
#' @param object,model A model from [ite_fit()], [ite_calibrate()] or [ite_load()].
#' @param newdata A data frame, or a file's path.
#' @param alpha Another miss rate than the model's.
#' @param cost,budget,spend New terms for a model that has a rule: what treating costs, the largest share to treat, and
#'   the most to spend as the mean cost over all rows.
#' @inheritParams ite_analyze
#' @return `predict()` gives a data frame with the rows in their order, and `ite_predict()` a [result][ite_result] with
#'   that table. It has the columns of [ite_analyze()]; a model with no treatment gives `lower`, `upper` and `estimate`,
#'   or `set`.
#' @examples
#' set.seed(1)
#' model <- ite_fit(outcome ~ ., ite_generate(rows = 400, dim = 3), treatment, learner = "linear")
#' new <- ite_generate(rows = 100, dim = 3)
#' head(predict(model, new, alpha = 0.2))
#' ite_predict(model, new)
#' @export
ite_predict <- function(model, newdata = NULL, ..., alpha = NULL, id = NULL, keep = NULL,
                        cost = NULL, budget = NULL, spend = NULL) {
  arguments <- captured("ite_predict", keyword_names("predict"), c("model", "newdata"))
  with_warnings(predicted(checked_model(model), newdata, arguments, match.call(), has_page = TRUE))
}

#' @rdname ite_predict
#' @export
predict.ite_model <- function(object, newdata = NULL, ..., alpha = NULL, id = NULL, keep = NULL,
                              cost = NULL, budget = NULL, spend = NULL) {
  arguments <- captured("predict", keyword_names("predict"), c("object", "newdata"))
  has_page <- any(c("report", "verbose") %in% names(arguments))
  with_warnings(predicted(object, newdata, arguments, match.call(), has_page))$table
}

#' @export
predict.ite_result <- function(object, newdata = NULL, ...) {
  if (!is.null(newdata)) {
    return(stats::predict(model_of(object), newdata, ...))
  }
  check_unused("predict", ..., remedy = "without `newdata` it gives the result's table, which update() computes again")
  rlang::duplicate(object$table)
}

model_of <- function(result) {
  if (!inherits(result, "ite_calibration")) {
    fail("settings", "this result is about its own rows; for `newdata`, make a model with ite_fit()")
  }
  result$model
}

predicted <- function(model, newdata, arguments, call, has_page) {
  rows <- rows_for(model, newdata)
  settings <- settled(rows, arguments)
  table <- prepared(rows)
  found <- run_job("predict", settings, list(table), model$bytes, if (has_page) call_text(call, settings))
  new_result(found, call, "ite_predictions", table)
}

#' Judge a model on new rows that have outcomes
#'
#' It measures how often the model's intervals cover, whether its expected effects are calibrated, and what its rule
#' gains. A model that clearly fails draws a warning of the kind `model-failing`.
#'
#' The treatment, the outcome and their labels are the model's unless you name others. So are the columns of its design,
#' such as `cluster` and `weight`, if the new rows have them. State what differs, such as their `propensity`.
#'
#' @inheritParams ite_predict
#' @inheritParams ite_analyze
#' @param model A model from [ite_fit()] or [ite_load()].
#' @param outcome The column of the outcome, or `Surv(time, status)`.
#' @return A [result][ite_result] of the class `ite_evaluation`, which has a summary and no table.
#' @examples
#' set.seed(1)
#' model <- ite_fit(outcome ~ ., ite_generate(rows = 400, dim = 3), treatment, learner = "linear")
#' ite_evaluate(model, ite_generate(rows = 400, dim = 3))
#' @export
ite_evaluate <- function(model, newdata = NULL, ..., treatment = NULL, outcome = NULL, subset = NULL,
                         propensity = NULL, strata = NULL, cluster = NULL, weight = NULL, by = NULL,
                         cost = NULL, budget = NULL, confidence = NULL, seed = NULL) {
  arguments <- captured("ite_evaluate", keyword_names("evaluate"), c("model", "newdata"))
  model <- checked_model(model)
  rows <- rows_for(model, newdata)
  rows$time_unit <- model$reading$time_unit
  responses <- recipes_for(model$reading$recipes, setdiff(response_roles, names(arguments)))
  if (!is.null(arguments[["outcome"]])) responses <- recipes_for(responses, "treatment")
  apply_recipes(rows, responses)
  apply_recipes(rows, recipes_for(model$reading$recipes, setdiff("cluster", names(arguments))), needed = NULL)
  if (is.null(arguments[["outcome"]])) {
    own <- model$reading$responses
    arguments <- c(arguments, lapply(own[setdiff(names(own), names(arguments))], rlang::as_quosure, emptyenv()))
  }
  settings <- seeded(with_endings(rows, study_settings(rows, arguments)))
  call <- match.call()
  found <- run_job("evaluate", settings, list(prepared(rows)), model$bytes, call_text(call, settings))
  with_warnings(new_report(found, call, "ite_evaluation"))
}

#' Save and open model files
#'
#' The file is the one that the command line and the Python package read and write. It holds numbers only, and opening
#' it runs no code. It is not anonymous, so share it as you would the study.
#'
#' Since it holds no code, it cannot hold a formula's transformations: it needs a column named `log(age)` where the
#' formula had that term, and `ite_save()` warns of it. [saveRDS()] keeps the formula too.
#'
#' @param model A model from [ite_fit()], [ite_calibrate()] or [ite_load()].
#' @param file The file's path.
#' @return `ite_save()` gives the path, invisibly. `ite_load()` gives the model.
#' @examples
#' set.seed(1)
#' study <- ite_generate(rows = 400, dim = 3)
#' file <- ite_save(ite_fit(outcome ~ ., study, treatment, learner = "linear"), tempfile())
#' predict(ite_load(file), head(study))
#' @export
ite_save <- function(model, file) {
  model <- checked_model(model)
  run_job("save", list(model = checked_path("file", file)), model = model$bytes)
  check_portable(model)
  invisible(file)
}

check_portable <- function(model) {
  computed <- Filter(function(recipe) !identical(recipe$makes, recipe$inputs), model$reading$recipes)
  computed <- intersect(model$columns, made_by(computed))
  if (length(computed) > 0) {
    caution(list(
      kind = "computed-columns",
      message = paste0("A model file holds no code, so new rows must have these columns: ", listed(computed), "."),
      remedy = "Compute them with the study's own centres, knots and levels, or keep the formula too with saveRDS()."
    ))
  }
}

#' @rdname ite_save
#' @export
ite_load <- function(file) {
  call <- match.call()
  found <- run_job("load", list(model = checked_path("file", file)), call = call_text(call, list()))
  model <- new_model(found, call)
  # A file has no figures of its study's rows to show.
  about <- records(model)
  lines <- c(
    paste0("A saved model of ", about$outcome, ", from ", toString(model$columns), "."), about$claim$text,
    vapply(about$warnings, function(warning) paste("Warning:", warning$message), "")
  )
  model$summary$rows[c("read", "used")] <- NA_integer_
  model$forms[c("text", "full")] <- paste0(strwrap(lines, 100), "\n", collapse = "")
  model
}
