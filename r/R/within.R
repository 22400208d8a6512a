#' Intervals for the effect on units that are seen under both treatments
#'
#' For crossovers, N-of-1 series, within-subject experiments, paired organs and the sites of a trial. Each unit's own
#' contrast is shrunk towards what the others predict for it, as far as it may be noise. With repeats in each arm, the
#' result also says whether units differ in their response.
#'
#' @param data A data frame with a row for each time that a unit was seen, or a file's path.
#' @param unit,treatment,outcome The columns of the units, of each row's treatment, and of the outcome.
#' @param time The column of the period, or of the rows' order. What all units share over time is taken out.
#' @param covariates By default none. Those of a unit predict its effect, and those of a row lower its noise.
#' @param ... `treated`, `control`, `event`, `margin`, `better`, `side`, `accept`, and the [settings][ite_settings] for
#'   reading and running. `model` saves a model of a new unit's contrast, which [ite_load()] opens.
#' @inheritParams ite_analyze
#' @return A [result][ite_result] of the class `ite_within`. Its table has a row for each unit, with its own `contrast`,
#'   `ite_estimate`, `ite_lower` and `ite_upper`. `tidy(result, "estimates")` has the spread of the true effects.
#' @examples
#' people <- ite_generate("crossover", rows = 30, seed = 1)
#' result <- ite_within(people, unit = unit, treatment = treatment, outcome = outcome, time = time)
#' result
#' autoplot(result)
#' @export
ite_within <- function(data, unit, treatment, outcome, ..., time = NULL, covariates = NULL, subset = NULL,
                       alpha = NULL, confidence = NULL, seed = NULL) {
  arguments <- captured("ite_within", keyword_names("within"), "data")
  rows <- new_rows(data)
  settings <- seeded(settled(rows, arguments))
  if (!is.null(arguments[["subset"]])) rows$chosen <- chosen_rows(rows, arguments[["subset"]])
  call <- match.call()
  originals <- prepared(rows)$columns
  settings <- with_outcome_levels(rows, with_arm_levels(rows, with_time_units(rows, settings)))
  settings <- with_periods(rows, settings[names(settings) %in% keyword_names("within")])
  table <- c(prepared(rows), list(originals = originals))
  found <- run_job("within", settings, list(table), call = call_text(call, settings))
  table <- native_frame(found$tables[[1]], table)
  with_warnings(new_report(found, call, c("ite_within", "ite_result"), table = table))
}

#' @export
glance.ite_within <- function(x, ...) {
  check_unused("glance", ...)
  about <- records(x)
  tibble::tibble(
    nobs = about$rows$used, set.aside = about$rows$read - about$rows$used, units = about$paired_units,
    alpha = about$alpha, median.width = about$median_width %||% Inf,
    heterogeneity.p.value = about$heterogeneity$p_value %||% NA_real_,
    reliability = about$heterogeneity$reliability %||% NA_real_,
    guarantee = about$claim$guarantee, warnings = length(about$warnings), seed = about$seed,
    df.residual = df.residual(x)
  )
}

#' @export
augment.ite_within <- function(x, ...) {
  check_unused("augment", ...)
  joined(x$table["unit"], seq_len(nrow(x$table)), x$table[-1])
}

plot_shrunken <- function(about, table) {
  frame <- table[!is.na(table$ite_estimate), ]
  figure_of(
    spaced(frame, frame$ite_estimate), ggplot2::aes(.data$rank), dashes(y = 0),
    ggplot2::geom_linerange(ggplot2::aes(ymin = .data$ite_lower, ymax = .data$ite_upper), colour = blue, alpha = 0.5),
    ggplot2::geom_point(ggplot2::aes(y = .data$contrast, shape = "own contrast"), na.rm = TRUE),
    ggplot2::geom_point(ggplot2::aes(y = .data$ite_estimate, shape = "estimate")),
    ggplot2::scale_shape_manual(NULL, values = c(16, 1)), ggplot2::theme(legend.position = "bottom"),
    ggplot2::labs(
      x = "units, by their estimated effect", y = paste("effect on", about$outcome),
      caption = spaced_caption(about, frame)
    )
  )
}

#' @export
autoplot.ite_within <- function(object, figure = NULL, ...) {
  check_unused("autoplot", ..., remedy = "add layers, labels and themes to the plot with `+`")
  drawn(object, figure, list(effects = plot_shrunken))
}
