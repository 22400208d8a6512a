#' An interval for the effect on each subject of a study
#'
#' Each subject has one outcome that was seen and one that was not. `ite_analyze()` bounds the unseen one by weighted
#' conformal inference, and so bounds the individual treatment effect (ITE). It also estimates the average effect (ATE)
#' by augmented inverse probability weighting (AIPW), tests whether the effect varies, and says what each result may
#' claim.
#'
#' The intervals cover `1 - alpha` of subjects on average; any one of them may be wrong. No row is dropped: missing
#' covariates are allowed, missing outcomes are weighted for, and a row that cannot be used comes back with the reason
#' in `note`.
#'
#' [ite_columns] tells how formulas, columns and factors are read. An argument that is `NULL` has its default.
#'
#' @param formula `outcome ~ covariates`. The outcome may be `Surv(time, status)`, or several as in `cbind(a, b)`.
#'   Without a formula, give `outcome`, and perhaps `covariates`.
#' @param data A data frame with a row for each subject, or the path of a file that the command reads. Without it,
#'   variables are found where the formula was written.
#' @param treatment The column of the treatment.
#' @param ... Further [settings][ite_settings]: the method's details, files to write, threads and progress.
#' @param subset Which rows to use, as in [lm()].
#' @param propensity The known probability of treatment: a number, a column, or one for each arm, as in
#'   `c(A = 0.25, B = 0.25, C = 0.5)`. By default it is estimated. With fitted values of your own, add
#'   `estimated = TRUE`.
#' @param strata The column of the blocks within which subjects were randomized.
#' @param cluster The column whose rows with one value are dependent.
#' @param weight The column of survey weights.
#' @param treated,control The labels of the two arms.
#' @param arms The arms that are each compared with `control`, or `"all"`.
#' @param dose In place of `treatment`, the column of an amount, such as a dose or a price.
#' @param at The doses to ask about; by default five that span the study.
#' @param shift In place of `at`: everyone gets this much more than they had, such as `2` or `"10%"`.
#' @param event The label of the event, in a binary outcome or a status.
#' @param horizon With `Surv()`, the time that ends the restricted mean survival time (RMST), in the outcome's units.
#' @param competing The values of the status that mean another event, after which `event` cannot happen.
#' @param received The column of the treatment that was taken, where `treatment` is the one assigned. It adds the
#'   effect on compliers (LATE).
#' @param by Columns in whose levels the average effect is wanted.
#' @param group A column whose groups are each to be covered.
#' @param better `"higher"` or `"lower"`: which way is good. It asks for a rule for whom to treat.
#' @param cost What treating costs, in the outcome's units: a number, a column, or one for each arm.
#' @param budget The largest share of subjects to treat.
#' @param alpha The allowed miss rate of the intervals; 0.1.
#' @param confidence The level of every confidence interval; 0.95.
#' @param learner `"auto"`, `"bart"`, `"boosting"`, `"forest"`, `"linear"` or `"network"`.
#' @param id A column that identifies the rows. It leads the table, in place of `row`.
#' @param keep Further columns to copy to the table.
#' @param seed Fixes the result. By default it is drawn from R's generator, so [set.seed()] fixes it too.
#' @return A [result][ite_result] of the class `ite_analysis`. Its table has the rows in their order, once for each
#'   outcome and treated arm. Among its columns:
#'
#'   * `ite_lower`, `ite_upper`: the interval for the subject's own effect.
#'   * `y0_lower` to `y1_upper`: those for the outcome without and with treatment.
#'   * `cate`: the conditional average treatment effect, among subjects with the same covariates. `cate_lower` and
#'     `cate_upper` are a confidence interval for the mean effect of all who have that `cate`.
#'   * `note`: why a row was set aside or is unbounded.
#' @seealso [ite_fit()] for subjects who have no outcome yet; [tidy()][ite_tidiers], [autoplot()][ite_plots] and
#'   [ite_report()] for the findings.
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' set.seed(1)
#' result <- ite_analyze(
#'   Surv(time, status) ~ karno + celltype + log(diagtime), data = survival::veteran,
#'   treatment = trt, treated = 2, propensity = 0.5, horizon = 180, learner = "linear"
#' )
#' result
#' tidy(result)
#' @export
ite_analyze <- function(formula = NULL, data = NULL, treatment = NULL, ..., subset = NULL,
                        propensity = NULL, strata = NULL, cluster = NULL, weight = NULL,
                        treated = NULL, control = NULL, arms = NULL, dose = NULL, at = NULL, shift = NULL,
                        event = NULL, horizon = NULL, competing = NULL, received = NULL,
                        by = NULL, group = NULL, better = NULL, cost = NULL, budget = NULL,
                        alpha = NULL, confidence = NULL, learner = NULL, id = NULL, keep = NULL, seed = NULL) {
  arguments <- captured("ite_analyze", keyword_names("analyze"), c("formula", "data"))
  given <- formula_and_data(formula, data)
  rows <- new_rows(given$data)
  settings <- seeded(completed(rows, study_settings(rows, arguments, given$formula)))
  call <- named_call(match.call(), formula, given)
  table <- prepared(rows)
  found <- run_job("analyze", settings, list(table), call = call_text(call, settings))
  with_warnings(new_result(found, call, "ite_analysis", table, formula = given$formula))
}

# The call with its formula and its data under their own names, as update() needs them.
named_call <- function(call, first, given) {
  if (!is.null(first) && !identical(first, given$formula)) {
    places <- match(c("formula", "data"), names(call))
    names(call)[places[!is.na(places)]] <- c("data", "formula")[!is.na(places)]
  }
  call
}
