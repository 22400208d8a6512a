# Results as ggplot objects. Each figure is a function of the summary's records and the table, and is NULL if it does
# not apply.

blue <- "#0072B2"
orange <- "#D55E00"
grey <- "grey65"
most_subjects <- 300

# Help is blue and harm is orange, whichever way is better.
rise_and_fall <- function(about) {
  if (identical(about[["better"]], "lower")) c(orange, blue) else c(blue, orange)
}

dashes <- function(x = NULL, y = NULL) {
  list(
    if (!is.null(x)) ggplot2::geom_vline(xintercept = x, linetype = "dashed"),
    if (!is.null(y)) ggplot2::geom_hline(yintercept = y, linetype = "dashed")
  )
}

# A figure of these layers, with a panel for each contrast. The layers are not evaluated if there are no rows.
figure_of <- function(frame, ...) {
  if (NROW(frame) > 0) {
    ggplot2::ggplot(frame) + list(...) + if (length(unique(frame[["contrast"]])) > 1) ggplot2::facet_wrap("contrast")
  }
}

in_order <- function(labels, reversed = TRUE) {
  factor(labels, if (reversed) rev(unique(labels)) else unique(labels))
}

percent <- function(shares) {
  paste0(format(100 * shares, trim = TRUE, drop0trailing = TRUE), "%")
}

# Evenly spaced rows, in the order of `values`, with their `rank` from 0 to 1.
spaced <- function(frame, values) {
  ranks <- unique(round(seq(1, nrow(frame), length.out = min(nrow(frame), most_subjects))))
  cbind(frame[order(values)[ranks], , drop = FALSE], rank = (ranks - 0.5) / nrow(frame))
}

spaced_caption <- function(about, table) {
  paste0(percent(1 - about$alpha), " intervals", if (NROW(table) > most_subjects) " of evenly spaced rows")
}

plot_effects <- function(about, table) {
  if (!any(!is.na(table[["ite_lower"]]))) {
    return(NULL)
  }
  frame <- data.frame(lower = table$ite_lower, upper = table$ite_upper, cate = table[["cate"]] %||% NA_real_)
  frame$contrast <- paste(table[["comparison"]] %||% about$arm_labels[[2]], "-", about$arm_labels[[1]])
  frame <- frame[!is.na(frame$lower), ]
  frame <- stacked(split(frame, frame$contrast), function(rows) spaced(rows, rows$cate))
  signs <- paste(c("above", "below", "includes"), c(about$margin, 0 - about$margin, about$margin))
  if (about$margin > 0) signs[3] <- "not beyond the margin"
  frame$sign <- factor(signs[ifelse(frame$lower > about$margin, 1, ifelse(frame$upper < -about$margin, 2, 3))], signs)
  points <- frame[frame$lower == frame$upper, ]
  figure_of(
    frame, ggplot2::aes(.data$rank),
    ggplot2::geom_linerange(ggplot2::aes(ymin = .data$lower, ymax = .data$upper, colour = .data$sign)),
    ggplot2::geom_point(ggplot2::aes(y = .data$lower, colour = .data$sign), points, size = 0.6),
    ggplot2::geom_line(ggplot2::aes(y = .data$cate), frame[!is.na(frame$cate), ]),
    dashes(y = unique(c(-1, 1) * about$margin)),
    ggplot2::scale_colour_manual(NULL, values = rlang::set_names(c(rise_and_fall(about), grey), signs)),
    ggplot2::scale_x_continuous(labels = percent),
    ggplot2::labs(
      x = if (anyNA(frame$cate)) "subjects" else "subjects, by their expected effect (the line)",
      y = paste("individual effect on", about$outcome), caption = spaced_caption(about, table)
    )
  )
}

plot_intervals <- function(about, table) {
  if (!all(c("lower", "upper", "estimate") %in% names(table)) || all(is.na(table$lower))) {
    return(NULL)
  }
  frame <- as.data.frame(table)[!is.na(table$lower), c("lower", "upper", "estimate")]
  figure_of(
    spaced(frame, ifelse(is.na(frame$estimate), frame$lower, frame$estimate)), ggplot2::aes(.data$rank),
    ggplot2::geom_linerange(ggplot2::aes(ymin = .data$lower, ymax = .data$upper), colour = grey),
    ggplot2::geom_point(ggplot2::aes(y = .data$estimate), size = 0.6, na.rm = TRUE),
    ggplot2::scale_x_continuous(labels = percent),
    ggplot2::labs(x = "rows, by their prediction", y = about$outcome, caption = spaced_caption(about, table))
  )
}

limits_caption <- function(about) {
  paste(percent(about$confidence), "confidence intervals")
}

# Each estimate and its interval, to the three digits that the larger end has.
with_interval <- function(frame) {
  largest <- pmax(abs(frame$conf.low), abs(frame$conf.high))
  largest <- ifelse(is.finite(largest), largest, abs(frame$estimate))
  decimals <- as.integer(ifelse(largest > 0, pmax(2 - floor(log10(largest)), 0), 0))
  shown <- function(values) sprintf("%.*f", decimals, round(values, decimals) + 0)
  paste0(shown(frame$estimate), " (", shown(frame$conf.low), " to ", shown(frame$conf.high), ")")
}

# Each row's interval, with its numbers in a margin on the right.
forest_layers <- function(frame) {
  frame$numbers <- with_interval(frame)
  list(
    ggplot2::geom_pointrange(
      ggplot2::aes(.data$estimate, .data$label, xmin = .data$conf.low, xmax = .data$conf.high),
      colour = blue
    ),
    ggplot2::geom_text(ggplot2::aes(Inf, .data$label, label = .data$numbers), frame, hjust = 1.05, size = 3),
    ggplot2::scale_x_continuous(expand = ggplot2::expansion(mult = c(0.05, 0.7)))
  )
}

forest <- function(part, title = NULL, remark = NULL) {
  function(about, table) {
    frame <- by_contrast(about, tidy_parts[[part]])
    frame <- frame[!is.na(frame$estimate), ]
    if (NROW(frame) == 0) {
      return(NULL)
    }
    labels <- switch(part, average = frame$contrast, fifths = frame$level, paste0(frame$term, ": ", frame$level))
    frame$label <- in_order(labels)
    if (part == "average") frame$contrast <- NULL
    averages <- by_contrast(about, average_row)
    # Only the subgroups follow the population and the denominator.
    is_unlike <- part != "subgroups" && (!is.null(about[["per_column"]]) || (about[["population"]] %||% "all") != "all")
    has_line <- part != "average" && !is_unlike && !is.null(averages)
    average <- ggplot2::geom_vline(ggplot2::aes(xintercept = .data$estimate), averages, linetype = "dashed")
    remarks <- paste0(limits_caption(about), if (has_line) "; dashed: all subjects", remark)
    figure_of(
      frame, ggplot2::geom_vline(xintercept = 0, colour = grey), if (has_line) average,
      forest_layers(frame),
      ggplot2::labs(x = paste("average effect on", about$outcome), y = title, caption = remarks)
    )
  }
}

# Each outcome's arms, on its own scale.
plot_outcomes <- function(about, table) {
  frame <- by_contrast(about, average_row)
  if (!is.null(frame)) {
    frame <- data.frame(frame[names(frame) != "contrast"], label = in_order(frame$contrast))
    frame$outcome <- in_order(frame$outcome, reversed = FALSE)
  }
  figure_of(
    frame, ggplot2::geom_vline(xintercept = 0, colour = grey),
    forest_layers(frame),
    ggplot2::facet_wrap("outcome", ncol = 1, scales = "free_x"),
    ggplot2::labs(x = "average effect", y = NULL, caption = limits_caption(about))
  )
}

plot_curves <- function(about, table) {
  frame <- by_contrast(about, tidy_parts$curves)
  if (!is.null(frame)) {
    panels <- if (length(unique(frame$contrast)) > 1) paste0(frame$term, ", ", frame$contrast) else frame$term
    frame <- data.frame(frame[names(frame) != "contrast"], panel = in_order(panels, reversed = FALSE))
  }
  figure_of(
    frame, ggplot2::aes(.data$value, .data$estimate), dashes(y = 0),
    ggplot2::geom_ribbon(ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high), fill = blue, alpha = 0.15),
    ggplot2::geom_line(colour = blue), ggplot2::facet_wrap("panel", scales = "free_x"),
    ggplot2::labs(
      x = NULL, y = paste("average effect on", about$outcome),
      caption = paste0(limits_caption(about), "\npicked for their slopes, which look steeper than they are")
    )
  )
}

plot_dose_response <- function(about, table) {
  frame <- dose_response(about)
  if (is.null(frame)) {
    return(NULL)
  }
  frame$piece <- cumsum(!frame$joined)
  is_alone <- tabulate(frame$piece)[frame$piece] == 1
  line <- frame[!is_alone, ]
  figure_of(
    frame, ggplot2::aes(.data$dose, .data$estimate, ymin = .data$conf.low, ymax = .data$conf.high, group = .data$piece),
    ggplot2::geom_ribbon(ggplot2::aes(ymin = .data$band.low, ymax = .data$band.high), line, fill = "grey90"),
    ggplot2::geom_ribbon(data = line, fill = blue, alpha = 0.15), ggplot2::geom_line(data = line, colour = blue),
    ggplot2::geom_pointrange(data = frame[is_alone, ], colour = blue),
    ggplot2::labs(
      x = about$doses$column, y = paste("mean", about$outcome, "if everyone had the dose"),
      caption = paste0(limits_caption(about), "; grey: at all doses at once")
    )
  )
}

plot_qini <- function(about, table) {
  frame <- by_contrast(about, tidy_parts$qini)
  figure_of(
    frame, ggplot2::aes(.data$share, .data$estimate),
    ggplot2::geom_ribbon(ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high), fill = blue, alpha = 0.15),
    ggplot2::geom_line(data = frame[frame$share %in% range(frame$share), ], linetype = "dashed"),
    ggplot2::geom_line(colour = blue),
    ggplot2::scale_x_continuous(labels = percent),
    ggplot2::labs(
      x = "treated, most promising first", y = "net gain a subject",
      caption = paste0(limits_caption(about), "; dashed: treating at random")
    )
  )
}

plot_survival <- function(about, table) {
  curve <- function(arm) stacked(arm$survival, function(point) data.frame(arm = arm$label, point))
  frame <- stacked(about$design$follow_up, curve)
  if (is.null(frame)) {
    return(NULL)
  }
  frame$arm <- in_order(frame$arm, reversed = FALSE)
  steps <- if (about$design$has_competing) {
    list(
      ggplot2::geom_step(ggplot2::aes(y = 1 - .data$share, linetype = "the event")),
      ggplot2::geom_step(ggplot2::aes(y = .data$competing, linetype = "a competing event")),
      ggplot2::scale_linetype_manual(NULL, values = c("the event" = "solid", "a competing event" = "dotted")),
      ggplot2::labs(y = "have had it", caption = "Aalen-Johansen, not adjusted")
    )
  } else {
    list(
      ggplot2::geom_step(ggplot2::aes(y = .data$share)),
      ggplot2::labs(y = "without the event", caption = "Kaplan-Meier, not adjusted")
    )
  }
  figure_of(
    frame, ggplot2::aes(.data$time, colour = .data$arm), steps, ggplot2::expand_limits(y = 0),
    ggplot2::scale_y_continuous(labels = percent), ggplot2::labs(x = about$outcome)
  )
}

plot_overlap <- function(about, table) {
  bars <- function(arm, name) {
    counts <- unlist(arm$histogram)
    data.frame(arm = name, propensity = (seq_along(counts) - 0.5) / length(counts), share = counts / sum(counts))
  }
  frame <- by_contrast(about, function(results) {
    if (length(results$diagnostics$overlap) == 2) stacked(results$diagnostics$overlap, bars, c("control", "treated"))
  })
  figure_of(
    frame, ggplot2::geom_col(ggplot2::aes(.data$propensity, .data$share, fill = .data$arm), position = "dodge"),
    ggplot2::scale_fill_manual(NULL, values = c(orange, blue)), ggplot2::scale_y_continuous(labels = percent),
    ggplot2::labs(x = "propensity", y = "share of the arm")
  )
}

plot_balance <- function(about, table) {
  points <- function(row) {
    differences <- abs(c(row$before %||% Inf, row$after %||% Inf))
    data.frame(covariate = row$covariate, when = in_order(c("before", "after"), FALSE), difference = differences)
  }
  figure_of(
    by_contrast(about, function(results) stacked(results$diagnostics$balance, points)), dashes(x = 0.1),
    ggplot2::geom_point(ggplot2::aes(
      .data$difference, stats::reorder(.data$covariate, .data$difference, max),
      colour = .data$when, shape = .data$when
    )),
    ggplot2::scale_colour_manual("weighting", values = c(orange, blue)),
    ggplot2::scale_shape_manual("weighting", values = c(1, 16)),
    ggplot2::labs(x = "absolute standardized mean difference", y = NULL)
  )
}

coverage_layers <- function(about, title) {
  list(
    dashes(x = 1 - about$alpha),
    ggplot2::geom_pointrange(ggplot2::aes(
      .data$coverage, in_order(.data$label),
      xmin = pmax(.data$coverage - 2 * .data$error, 0), xmax = pmin(.data$coverage + 2 * .data$error, 1)
    ), colour = blue),
    ggplot2::scale_x_continuous(labels = percent),
    ggplot2::labs(x = "covered", y = title, caption = "two standard errors; dashed: the level asked for")
  )
}

coverage_row <- function(coverage, label) {
  if (!is.null(coverage)) data.frame(label = label, coverage = coverage$share, error = coverage$standard_error)
}

plot_coverage <- function(about, table) {
  deciles <- about$diagnostics$coverage_by_variance
  figure_of(stacked(deciles, coverage_row, seq_along(deciles)), coverage_layers(about, "decile of estimated variance"))
}

plot_groups <- function(about, table) {
  frame <- stacked(about$groups, function(group) coverage_row(group$coverage, group$label))
  figure_of(frame, coverage_layers(about, about$group_column))
}

plot_sensitivity <- function(about, table) {
  figure_of(
    by_contrast(about, function(results) stacked(results$sensitivity, as.data.frame)),
    ggplot2::aes(.data$gamma, .data$excludes_zero), dashes(y = about$alpha),
    ggplot2::geom_line(colour = blue), ggplot2::geom_point(colour = blue),
    ggplot2::scale_y_continuous(labels = percent),
    ggplot2::labs(
      x = "hidden factor on the odds of treatment", y = "intervals that exclude 0",
      caption = "dashed: what chance alone could give"
    )
  )
}

study_figures <- function() {
  list(
    dose_response = plot_dose_response,
    effects = plot_effects, intervals = plot_intervals, average = forest("average"), subgroups = forest("subgroups"),
    fifths = forest("fifths", "quintile of the expected effect (CATE)"),
    drivers = forest("drivers", remark = "\npicked for their differences, which look larger than they are"),
    curves = plot_curves, qini = plot_qini, survival = plot_survival, overlap = plot_overlap, balance = plot_balance,
    coverage = plot_coverage, groups = plot_groups, sensitivity = plot_sensitivity
  )
}

simulation_figures <- function() {
  list(
    coverage = function(about, table) {
      frame <- data.frame(label = table$method, table[c("target", "coverage")], error = table$coverage_error)
      frame$error[is.na(frame$error)] <- 0
      figure_of(frame, coverage_layers(about, NULL), ggplot2::facet_wrap("target"))
    },
    width = function(about, table) {
      figure_of(
        table[!is.na(table$mean_width), ], ggplot2::facet_wrap("target"),
        ggplot2::geom_col(ggplot2::aes(.data$mean_width, in_order(.data$method)), fill = blue),
        ggplot2::labs(x = "mean width of the bounded intervals", y = NULL)
      )
    }
  )
}

# The forest plot of several outcomes, and each one's own figures after its name and a slash.
outcome_figures <- function(outcomes) {
  of_outcome <- function(own) {
    narrowed <- function(draw) function(about, table) draw(own, table[table$outcome_name == own$outcome, ])
    rlang::set_names(lapply(study_figures(), narrowed), paste0(own$outcome, "/", names(study_figures())))
  }
  c(list(average = plot_outcomes), unlist(lapply(outcomes, of_outcome), recursive = FALSE))
}

# The figure of this name, or else the first that applies.
drawn <- function(object, figure, figures) {
  about <- records(object)
  draw <- function(name) figures[[name]](about, object[["table"]])
  for (name in if (is.null(figure)) names(figures) else checked_choice("figure", figure, names(figures))) {
    plot <- draw(name)
    if (!is.null(plot)) {
      return(plot)
    }
  }
  others <- Filter(function(name) !is.null(draw(name)), names(figures))
  if (length(others) == 0) fail("settings", "this result has no figures")
  fail("settings", "this result has no figure \"", figure, "\"; it has ", listed(others, "\""))
}

#' Plot a result
#'
#' `autoplot()` gives a ggplot object, to which layers and themes can be added. `plot()` draws it. With several treated
#' arms, each has a panel.
#'
#' @param object,x A result or a model.
#' @param figure,y The figure's name; by default the first of these that applies.
#'
#'   * `"dose_response"`: the curve of a `dose`.
#'   * `"effects"`: the subjects' intervals, by their expected effect. `"intervals"` is that for plain prediction.
#'   * `"average"`, `"subgroups"`, `"fifths"`, `"drivers"`, `"curves"`, `"qini"`: the estimates of
#'     [tidy()][ite_tidiers].
#'   * `"survival"`: each arm's curve.
#'   * `"overlap"`, `"balance"`: the propensities, and how far the arms' covariates differ.
#'   * `"coverage"`, `"groups"`: how often observed outcomes were covered, by their noise and by `group`.
#'   * `"sensitivity"`: how many intervals exclude 0 under hidden confounding.
#'   * Of several outcomes: `"average"`, and any of those after an outcome's name, as in `"spend/effects"`.
#'   * Of a simulation: `"coverage"` and `"width"`.
#'   * Of a panel: `"path"`, `"effects"` and `"event_study"`. `"path:A"` shows only the unit A.
#' @param ... Must be empty.
#' @return A ggplot object, which `plot()` gives invisibly.
#' @examples
#' study <- ite_generate(rows = 400, dim = 3, seed = 1)
#' result <- ite_analyze(outcome ~ ., study, treatment, learner = "linear", seed = 1)
#' autoplot(result, "effects") + ggplot2::theme_minimal()
#' plot(result, "balance")
#' @name ite_plots
NULL

#' @rdname ite_plots
#' @export
autoplot.ite_report <- function(object, figure = NULL, ...) {
  check_unused("autoplot", ..., remedy = "add layers, labels and themes to the plot with `+`")
  outcomes <- records(object)[["outcomes"]]
  drawn(object, figure, if (length(outcomes) > 0) outcome_figures(outcomes) else study_figures())
}

#' @export
autoplot.ite_simulation <- function(object, figure = NULL, ...) {
  check_unused("autoplot", ..., remedy = "add layers, labels and themes to the plot with `+`")
  drawn(object, figure, simulation_figures())
}

#' @rdname ite_plots
#' @export
plot.ite_report <- function(x, y = NULL, ..., figure = y) {
  check_unused("plot", ..., remedy = "autoplot() gives a ggplot, to which layers, labels and themes can be added")
  if (!is.null(y) && !identical(y, figure)) fail("settings", "`y` and `figure` are both given; give one")
  plot <- autoplot(x, figure)
  print(plot)
  invisible(plot)
}
