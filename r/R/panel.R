#' Intervals for the effect on units that are followed over time
#'
#' For regions, stores or firms of which some begin a treatment. Each treated unit's outcome without treatment is
#' forecast from the controls, and the forecast's error is ranked among errors where no treatment was given. A
#' treatment that ends counts only while it lasts, and `tidy(result, "estimates")` has the effect afterwards.
#'
#' Say who is treated by `treatment`, by `treated_units` and `start`, or by a column of starts. Before a test, give
#' `plan`.
#'
#' @param data A data frame with a row for each unit and period, or a file's path.
#' @param unit,time,outcome The columns of the units, the periods and the outcome. Periods are numbers, dates, labels
#'   such as `"2024-03"` and `"2024Q1"`, or a [factor][ite_columns].
#' @param treatment The column that says whether the unit is treated in that period, or a condition such as
#'   `year >= adopted`.
#' @param treated_units,start The units that are treated, and their first treated period. Without `treated_units`,
#'   `start` is the column of each unit's start, in which `NA`, 0 or `Inf` means never.
#' @param covariates Columns whose values from before treatment help the forecast; by default none.
#' @param anticipation How many periods before the start may already be affected.
#' @param plan The periods of a test that has not begun. The result is the effect that could be detected.
#' @param ... `cluster`, `weight`, `scale`, `lasting`, `choose`, `absent`, `side`, `outcome_range`, `accept`, and the
#'   [settings][ite_settings] for reading and running.
#' @inheritParams ite_analyze
#' @return A [result][ite_result] of the class `ite_panel`. Its table has a row for each treated unit and period, those
#'   before the start included; `since` is 0 in the first treated one. `tidy(result, "units")` has each unit's mean
#'   effect. With `plan`, the table has each unit's `detectable_effect`.
#' @examples
#' set.seed(1)
#' stores <- expand.grid(store = LETTERS, week = 1:30)
#' stores$promoted <- stores$store %in% c("A", "B") & stores$week > 24
#' stores$sales <- as.integer(stores$store) %% 7 + sin(stores$week) + 3 * stores$promoted + rnorm(nrow(stores))
#' result <- ite_panel(stores, unit = store, time = week, outcome = sales, treatment = promoted)
#' tidy(result, "units")
#' autoplot(result, "path")
#' @export
ite_panel <- function(data, unit, time, outcome, treatment = NULL, ..., treated_units = NULL, start = NULL,
                      covariates = NULL, anticipation = NULL, plan = NULL, subset = NULL,
                      alpha = NULL, confidence = NULL, seed = NULL) {
  arguments <- captured("ite_panel", keyword_names("panel"), "data")
  rows <- new_rows(data)
  settings <- seeded(settled(rows, arguments[names(arguments) != "start"]))
  settings$start <- start_role(rows, arguments[["start"]], is_column = is.null(settings[["treated_units"]]))
  if (is.null(settings[["unit"]])) fail("settings", "`unit` is needed")
  if (!is.null(arguments[["subset"]])) rows$chosen <- chosen_rows(rows, arguments[["subset"]])
  call <- match.call()
  originals <- prepared(rows)$columns
  settings <- with_periods(rows, with_time_units(rows, settings))
  table <- c(prepared(rows), list(originals = originals))
  found <- run_job("panel", settings, list(table), call = call_text(call, settings))
  with_warnings(new_report(found, call, c("ite_panel", "ite_result"), table = native_frame(found$tables[[1]], table)))
}

#' @export
glance.ite_panel <- function(x, ...) {
  check_unused("glance", ...)
  about <- records(x)
  tibble::tibble(
    nobs = about$rows$used, set.aside = about$rows$read - about$rows$used, periods = length(about$periods),
    treated.units = about$average_effect$units %||% 0L, never.treated = about$never_treated, alpha = about$alpha,
    calibration = about$calibration, backtest.coverage = about$backtest$coverage %||% NA_real_,
    detectable.effect = about$detectable_effect %||% NA_real_,
    guarantee = about$claim$guarantee, warnings = length(about$warnings), seed = about$seed,
    df.residual = df.residual(x)
  )
}

# The table repeats the input's unit, time and outcome, and has no row for a control.
#' @export
augment.ite_panel <- function(x, ...) {
  check_unused("augment", ...)
  is_result <- !names(x$table) %in% c("unit", "time", "treatment", "outcome")
  joined(x$table[!is_result], seq_len(nrow(x$table)), x$table[is_result])
}

most_paths <- 12

plot_path <- function(about, table, units = NULL) {
  if (is.null(table[["since"]])) {
    return(NULL)
  }
  all <- unique(as.character(table$unit))
  frame <- table[as.character(table$unit) %in% (units %||% utils::head(all, most_paths)), ]
  frame$unit <- in_order(as.character(frame$unit), reversed = FALSE)
  has_times <- is.numeric(frame$time) || inherits(frame$time, c("Date", "POSIXct"))
  if (!has_times) frame$time <- frame$since
  switches <- frame$since >= 0 & c(TRUE, diff(frame$treatment) != 0)
  remark <- if (is.null(units) && length(all) > most_paths) paste("; the first", most_paths, "of", length(all), "units")
  figure_of(
    frame, ggplot2::aes(.data$time), ggplot2::facet_wrap("unit", scales = "free_y"),
    ggplot2::geom_ribbon(ggplot2::aes(ymin = .data$y0_lower, ymax = .data$y0_upper), fill = blue, alpha = 0.15),
    ggplot2::geom_line(ggplot2::aes(y = .data$y0_estimate, colour = "forecast without treatment"), na.rm = TRUE),
    ggplot2::geom_line(ggplot2::aes(y = .data$outcome, colour = "observed"), na.rm = TRUE),
    ggplot2::geom_vline(ggplot2::aes(xintercept = .data$time), frame[switches, ], linetype = "dashed"),
    ggplot2::scale_colour_manual(NULL, values = c(blue, "black")), ggplot2::theme(legend.position = "bottom"),
    ggplot2::labs(
      x = if (!has_times) "periods since the start", y = about$outcome,
      caption = paste0(percent(1 - about$alpha), " intervals; dashed: treatment starts or ends", remark)
    )
  )
}

plot_units <- function(about, table) {
  frame <- tidy_parts$units(about)
  figure_of(
    frame[!is.na(frame$estimate), ], dashes(x = 0),
    ggplot2::geom_pointrange(ggplot2::aes(
      .data$estimate, stats::reorder(.data$term, .data$estimate),
      xmin = .data$conf.low, xmax = .data$conf.high
    ), colour = blue),
    ggplot2::labs(
      x = paste("mean effect on", about$outcome), y = NULL, caption = paste(percent(1 - about$alpha), "intervals")
    )
  )
}

plot_event_study <- function(about, table) {
  figure_of(
    tidy_parts$event_study(about), dashes(x = -0.5, y = 0),
    ggplot2::geom_pointrange(
      ggplot2::aes(.data$since, .data$estimate, ymin = .data$conf.low, ymax = .data$conf.high),
      colour = blue
    ),
    ggplot2::labs(
      x = "periods since the start", y = paste("average effect on", about$outcome), caption = limits_caption(about)
    )
  )
}

#' @export
autoplot.ite_panel <- function(object, figure = NULL, ...) {
  check_unused("autoplot", ..., remedy = "add layers, labels and themes to the plot with `+`")
  figures <- list(path = plot_path, effects = plot_units, event_study = plot_event_study)
  if (is_string(figure) && startsWith(figure, "path:")) {
    unit <- checked_choice("figure", figure, paste0("path:", unique(object$table$unit)))
    figures[[figure]] <- function(about, table) plot_path(about, table, substring(unit, 6))
  }
  drawn(object, figure, figures)
}
