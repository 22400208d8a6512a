#' Intervals for individual treatment effects
#'
#' Start with `vignette("trial", package = "conformalite")`.
#'
#' * [ite_analyze()] bounds the effect on each subject of a study, and estimates average effects.
#' * [ite_fit()] makes a model for new subjects, for [predict()][ite_predict], [ite_evaluate()] and [ite_save()].
#' * [ite_panel()] bounds the effect on units that are followed over time.
#' * [ite_within()] bounds the effect on units that are seen under both treatments.
#' * [ite_calibrate()] puts intervals around another model's predictions.
#' * [ite_simulate()] and [ite_generate()] work with studies whose truth is known.
#'
#' @section Conditions:
#' Errors have the class `ite_error`, and one of these:
#'
#' * `ite_data_error`: the data or a model file cannot be used.
#' * `ite_study_error`, which is also an `ite_data_error`: a stop. The checks found something that would make the
#'   numbers wrong, and nothing was written. The message has each finding with its remedy, and the field `kinds` has
#'   their kinds. If you have looked into them and they are false alarms, name them in `accept` to go on.
#' * `ite_settings_error`: an argument is unknown, out of range, or has no meaning with the others.
#' * `ite_file_error`: a file cannot be read or written.
#' * `ite_internal_error`: a bug in the package. The R session is unharmed.
#'
#' Warnings have the class `ite_warning`, and one for their kind, such as `ite_warning_small_groups`. Their fields are
#' `kind`, `number` (the measurement behind it), `remedy` and `voids_claim`. The last is true only for a finding
#' that a model from version 0.1 carries.
#'
#' Messages that say what a factor's levels were taken to mean have the class `ite_message`.
#'
#' @useDynLib conformalite, .registration = TRUE
#' @importFrom rlang %||% .data
#' @importFrom stats coef confint df.residual nobs predict update
#' @aliases conformalite
#' @docType package
#' @name conformalite-package
NULL

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' @importFrom ggplot2 autoplot
#' @export
ggplot2::autoplot

#' How formulas, columns and factors are read
#'
#' @section Formulas:
#' `.` is every column that has no other role, and `-` takes one away. A column with a role, such as `cluster`, is a
#' covariate only if the formula names it, and so is one that identifies people. `outcome ~ 1` has no covariates.
#'
#' Terms may be computed, as in `log(age)`, `poly(age, 2)` or `factor(site)`, and [predict()][ite_predict] computes them
#' again, with the study's centres, knots, levels and units, and with the values that your variables had then. A term
#' such as `cut(age, 3)` or `I(age > median(age))`, whose value depends on the other rows, is refused by [ite_fit()], or
#' by `predict()` if only the new rows show it. Interactions are refused, since the learners find them. So are offsets:
#' for a rate, name the exposure in `per`.
#'
#' `Surv(time, status)` needs `horizon`. As in the survival package, the event is 1 or `TRUE`, or 2 among 1 and 2,
#' whatever the column is called. So CDISC's censoring flag is `Surv(AVAL, CNSR == 0)`. The status may also be a factor.
#' Numbers with further values need `event`, `censored` or `competing`. Start and stop times are refused.
#'
#' @section Naming columns:
#' An argument such as `treatment` takes a bare name, a string, a variable that holds a string, or an expression such as
#' `dose > 0`. A column wins over a variable of the same name. In a function of your own, pass a bare name on as
#' `{{ column }}`.
#'
#' `by`, `keep`, `covariates`, `exclude` and `categorical` take several: `c(age, sex)`, `age:income` or `"lab_*"`. A
#' one-sided formula does too, as in `cluster = ~site` and `by = ~ age + sex`.
#'
#' @section Types of column:
#' * Factors and text are categories, and logicals are 0 and 1.
#' * `Date` and `POSIXct` are days. A panel's `start` is read in the time zone of its periods.
#' * zoo's `yearmon` and `yearqtr` are months and quarters, as a panel's periods and as its starts.
#' * A `difftime` outcome keeps its units, and `horizon`, `margin` and the like are in those unless they are durations
#'   too. A covariate is seconds. lubridate's periods, durations and intervals are their whole length in seconds.
#' * haven's labelled columns are read as the command reads a Stata file: categories if nearly all values have a label.
#'   `treated`, `control` and `event` take a label or its number.
#' * A matrix gives a covariate for each of its columns. A list can only be an id, be kept, or stay unused.
#'
#' @section The order of levels:
#' As elsewhere in R, a factor's first level is the reference. A message says so, unless the labels speak for
#' themselves, like "yes" and "no", or "control" and "treated". A level that means a missing value, such as "",
#' does not count.
#'
#' * In the treatment, it is the control, and every other level is compared with it.
#' * In an outcome with two levels, the second is the event. With more, an ordered factor is ordinal, and any other is
#'   classes.
#' * In a status, it is censoring, unless another is called "censored" or "alive". The next is the event, and the others
#'   compete with it.
#' * A panel's periods follow the levels of an ordered factor. Those of another count if you have set them and the
#'   labels cannot tell, as with the weeks 51, 52, 1, 2. Levels that are merely alphabetical do not count.
#'
#' @examples
#' set.seed(1)
#' study <- ite_generate(rows = 300, dim = 3)
#' study$arm <- factor(study$treatment, labels = c("placebo", "drug"))
#' result <- ite_analyze(outcome ~ . - treatment - x1 + sqrt(x1), study, arm, subset = x2 > 0.1, learner = "linear")
#' result$summary$covariates
#' @name ite_columns
NULL
