#' Put intervals or sets around another model's predictions
#'
#' Name the predictions in one way: `estimate` and perhaps `spread`, or `lower` and `upper`, or `probabilities`.
#'
#' @param data Rows with an outcome and predictions, which the other model has never seen.
#' @param newdata Rows with predictions only.
#' @param outcome The column of the outcome.
#' @param estimate,spread The columns of the point predictions, and of the predicted size of their errors.
#' @param lower,upper The columns of predicted quantiles.
#' @param probabilities The columns of each class's probability, named by its label. Under a glob such as `"p_*"`, the
#'   label follows the prefix.
#' @param weight The column of the known weights of a covariate shift.
#' @inheritParams ite_analyze
#' @return A [result][ite_result] for `newdata`, of the class `ite_calibration`. Its table has `lower`, `upper` and
#'   `estimate`, or `set`. [predict()][ite_predict] applies it to further rows, and `$model` is the calibration alone.
#' @examples
#' line <- lm(mag ~ stations, data = quakes[1:500, ])
#' rest <- transform(quakes, guess = predict(line, quakes))[501:1000, ]
#' result <- ite_calibrate(rest[1:400, ], rest[401:500, ], outcome = mag, estimate = guess)
#' head(as.data.frame(result))
#' @export
ite_calibrate <- function(data, newdata, outcome, ..., estimate = NULL, spread = NULL, lower = NULL, upper = NULL,
                          probabilities = NULL, weight = NULL, cluster = NULL, group = NULL,
                          alpha = NULL, id = NULL, keep = NULL, seed = NULL) {
  arguments <- captured("ite_calibrate", keyword_names("calibrate"), c("data", "newdata"))
  rows <- new_rows(data)
  new <- new_rows(newdata, "newdata")
  is_copied <- names(arguments) %in% c("id", "keep")
  settings <- seeded(c(settled(rows, arguments[!is_copied]), settled(new, arguments[is_copied])))
  settings <- with_time_units(rows, settings)
  new$na <- rows$na
  freeze_recipes(rows)
  apply_recipes(new, recipes_for(rows$recipes, scoring_roles))
  call <- match.call()
  table <- prepared(new)
  found <- run_job("calibrate", settings, list(prepared(rows), table), call = call_text(call, settings))
  model <- new_model(found, call, rows, settings)
  if (!is.null(settings[["model"]])) check_portable(model)
  with_warnings(new_result(found, call, "ite_calibration", table, model = model))
}
