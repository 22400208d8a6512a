#' Compare methods where the truth is known
#'
#' Repeats a synthetic study, and reports each method's coverage and width. With `like`, the studies imitate one of
#' yours, which shows what its size and overlap allow.
#'
#' @param scenario How the studies are drawn, such as `"censoring"` or `"binary"`. The error for an unknown name lists
#'   them all.
#' @param like A data frame to imitate in place of a scenario. Describe it with `formula`, `treatment` and its design.
#' @param formula,treatment Those of `like`, as in [ite_analyze()].
#' @param rows,dim The size of a study, and the number of its covariates.
#' @param reps How many studies to draw; 12.
#' @param test_rows How many new subjects each is tried on; 1,000.
#' @param methods The methods to compare, such as `"auto"`, `"analyze"`, `"forest-cqr"` and `"oracle"`.
#' @param effect With `like`, an average effect for which the power is wanted.
#' @inheritParams ite_analyze
#' @return A [result][ite_result] of the class `ite_simulation`. Its table has a row for each method and target.
#' @examples
#' result <- ite_simulate(rows = 300, dim = 3, reps = 3, methods = c("linear-residual", "oracle"), seed = 1)
#' result
#' autoplot(result)
#' @export
ite_simulate <- function(scenario = NULL, ..., like = NULL, formula = NULL, treatment = NULL, rows = NULL, dim = NULL,
                         reps = NULL, test_rows = NULL, methods = NULL, effect = NULL, alpha = NULL, seed = NULL) {
  arguments <- captured("ite_simulate", c(keyword_names("simulate"), "subset"), c("like", "formula"))
  study <- new_rows(like, "like")
  if (is.null(like)) {
    if (!is.null(formula) || "subset" %in% names(arguments)) fail("settings", "`formula` and `subset` need `like`")
    settings <- settled(study, arguments)
  } else {
    settings <- completed(study, study_settings(study, arguments, formula_and_data(formula, like)$formula))
    if (!is.null(settings[["scenario"]])) fail("settings", "`like` and `scenario` are both given; give one")
  }
  settings <- seeded(settings)
  call <- match.call()
  tables <- if (is.null(like)) list() else list(prepared(study))
  found <- run_job("simulate", settings, tables, call = call_text(call, settings))
  table <- native_frame(found$tables[[1]], list(data = study$data))
  with_warnings(new_report(found, call, c("ite_simulation", "ite_result"), table = table))
}

#' Draw one synthetic study
#'
#' @inheritParams ite_simulate
#' @param ... `output`, a file for the study; `threads` and the like, as in [ite_settings].
#' @param noise_correlation That between a subject's two outcomes.
#' @param truth `TRUE` to get each subject's `propensity`, `y0`, `y1` and `ite` too, or a file to write them to.
#' @return A data frame with the covariates, `treatment`, `outcome` and any columns of the design. With `truth = TRUE`,
#'   a list of that `study` and its `truth`.
#' @examples
#' drawn <- ite_generate(rows = 500, dim = 3, truth = TRUE, seed = 1)
#' effects <- ite_analyze(outcome ~ ., drawn$study, treatment, learner = "linear", seed = 1)$table
#' mean(effects$ite_lower <= drawn$truth$ite & drawn$truth$ite <= effects$ite_upper)
#' @export
ite_generate <- function(scenario = NULL, ..., rows = NULL, dim = NULL, noise_correlation = NULL, truth = FALSE,
                         seed = NULL) {
  arguments <- captured("ite_generate", keyword_names("generate"), "truth")
  settings <- seeded(settled(new_rows(NULL), arguments))
  if (!rlang::is_bool(truth)) settings$truth <- truth
  frames <- lapply(run_job("generate", settings)$tables, native_frame)
  if (isTRUE(truth)) rlang::set_names(frames, c("study", "truth")) else frames[[1]]
}
