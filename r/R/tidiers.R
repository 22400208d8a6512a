# Results as broom's tables. They rearrange the summary, and estimate nothing.

# Stacks the frames that `each` makes of the items.
stacked <- function(items, each, ...) {
  do.call(rbind, unname(Map(each, items, ...)))
}

# JSON has no infinity, so a limit that is null has no bound.
estimate_row <- function(found, ...) {
  if (!is.null(found)) {
    data.frame(
      ...,
      estimate = found$estimate %||% NA_real_, conf.low = found$lower %||% -Inf, conf.high = found$upper %||% Inf
    )
  }
}

# Stacks what `each` makes of the summaries of several outcomes, with a column that names them.
by_outcome <- function(about, each, ...) {
  stacked(about$outcomes, function(own) {
    frame <- each(own, ...)
    if (!is.null(frame)) frame$outcome <- own$outcome
    frame
  })
}

# Stacks what `each` makes of each treated arm's results, with a column that names the two arms.
by_contrast <- function(about, each) {
  if (length(about[["outcomes"]]) > 0) {
    return(by_outcome(about, by_contrast, each))
  }
  arms <- about$arm_labels
  comparisons <- if (length(about$comparisons) > 0) about$comparisons else list(about)
  stacked(comparisons, function(results) {
    frame <- each(results)
    if (!is.null(frame) && length(arms) > 1) frame$contrast <- paste(results[["label"]] %||% arms[[2]], "-", arms[[1]])
    frame
  })
}

average_row <- function(results) {
  average <- results[["average_effect"]]
  if (!is.null(average)) {
    data.frame(
      term = paste(c("average_effect", results[["label"]]), collapse = ":"),
      estimate = average$estimate, std.error = average$standard_error %||% NA_real_,
      p.value = average$p_value %||% NA_real_,
      conf.low = average$interval$lower %||% -Inf, conf.high = average$interval$upper %||% Inf,
      guarantee = average$claim$guarantee %||% NA_character_
    )
  }
}

# Where an estimand stands in the summary, if it has a place there.
estimand_paths <- c(
  average = "average_effect", treated = "average_effect.on_treated", mean0 = "average_effect.mean0",
  mean1 = "average_effect.mean1", ratio = "average_effect.risk_ratio", unadjusted = "average_effect.plain",
  number_needed = "average_effect.number_needed", risk0 = "risk.risk0", risk1 = "risk.risk1",
  risk_difference = "risk.difference", risk_ratio = "risk.ratio", risk_unadjusted = "risk.plain",
  complier_share = "compliers.share", compliers = "compliers.effect", gain = "policy.gain",
  gain_over_all = "policy.gain_over_all", gain_over_random = "policy.gain_over_random", given_up = "policy.given_up"
)

estimate_term <- function(row, about) {
  paths <- estimand_paths
  asked <- c(treated = "treated", control = "controls", overlap = "overlap")[about[["population"]] %||% "all"]
  if (!is.na(asked)) paths[c("average", asked)] <- c(NA, "average_effect")
  term <- unname(paths[sub("^competing_", "", row$estimand)])
  if (startsWith(row$estimand, "competing_")) term <- sub("^risk", "risk.competing", term)
  if (is.null(row[["comparison"]])) term <- sub("^policy", "allocation", term)
  is_whole <- is.null(row[["subgroup"]])
  is_ratio <- row$estimand == "ratio" && !identical(about$outcome_type, "binary")
  if (is.na(term) || is_ratio || !is_whole) term <- paste(c(row$estimand, row[["subgroup"]]), collapse = ": ")
  term
}

contrast_of <- function(row, about) {
  if (is.na(row$comparison) || row$estimand %in% c("between_arms", "dose_mean")) {
    sub(" vs ", " - ", row$comparison, fixed = TRUE)
  } else {
    paste(row$comparison, "-", about$arm_labels[[1]])
  }
}

# The library's table, with broom's columns before its own.
estimates_table <- function(about) {
  if (is.null(about[["estimates"]])) {
    return(stored_estimates(about))
  }
  if (length(about[["outcomes"]]) > 0) {
    return(by_outcome(about, estimates_table))
  }
  stacked(about[["estimates"]], function(row) {
    is_name <- names(row) %in% c("estimand", "outcome", "comparison", "subgroup")
    own <- Map(function(cell, is_name) cell %||% if (is_name) NA_character_ else NA_real_, row, is_name)
    has_limits <- !is.na(own$estimate) || !is.na(own$lower)
    limits <- if (has_limits) row else no_estimate
    data.frame(
      term = estimate_term(row, about), estimate = own$estimate,
      conf.low = limits$lower %||% -Inf, conf.high = limits$upper %||% Inf,
      guarantee = about[["average_effect"]]$claim$guarantee %||% "approximate",
      contrast = contrast_of(own, about),
      own[names(own) != "estimate"]
    )
  })
}

no_estimate <- list(lower = NA_real_, upper = NA_real_)

level_rows <- function(levels) {
  stacked(levels, function(one) {
    estimate_row(one$effect %||% no_estimate, term = one$column, level = one$level, n = one$rows)
  })
}

# For each table of tidy(), its rows from one comparison's results.
tidy_parts <- list(
  average = average_row,
  subgroups = function(results) level_rows(results[["subgroups"]]),
  drivers = function(results) stacked(results$heterogeneity$drivers, function(driver) level_rows(driver$effects)),
  curves = function(results) {
    stacked(results$heterogeneity[["curves"]], function(curve) {
      stacked(curve$points, function(point) estimate_row(point, term = curve$covariate, value = point$value))
    })
  },
  fifths = function(results) {
    fifths <- results$heterogeneity$quintiles
    stacked(fifths, function(effect, k) estimate_row(effect, term = "fifth", level = k), seq_along(fifths))
  },
  qini = function(results) stacked(results$policy$curve, function(point) estimate_row(point$gain, share = point$share)),
  units = function(results) {
    stacked(results[["units"]], function(one) {
      cbind(estimate_row(one$effect %||% no_estimate, term = one$unit), p.value = one$p_value %||% NA_real_)
    })
  },
  event_study = function(results) {
    stacked(results[["event_study"]], function(one) estimate_row(one$effect, since = one$since, units = one$units))
  }
)

dose_response <- function(about) {
  stacked(about[["doses"]]$curve, function(point) {
    band <- data.frame(band.low = point$band_lower, band.high = point$band_upper, joined = point$is_joined)
    cbind(estimate_row(point, term = about$doses$column, dose = point$dose), band)
  })
}

checked_choice <- function(name, value, choices) {
  if (!is_string(value) || !value %in% choices) fail("settings", "`", name, "` must be one of ", listed(choices, "\""))
  value
}

# The limits are not those of a normal distribution, so another level cannot be had from the standard error.
check_level <- function(about, level) {
  if (!is.null(level) && !isTRUE(all.equal(level, about$confidence))) {
    fail(
      "settings", "the intervals were computed at the level ", about$confidence, "; for another, run it again with ",
      "`confidence = ", level, "` and `seed = ", about$seed, "`"
    )
  }
}

# mice asks every model for its fixed, parametric terms on their own scale, which these are.
check_tidy_dots <- function(..., effects = "fixed", parametric = TRUE, exponentiate = FALSE) {
  check_unused("tidy", ...)
  checked_choice("effects", effects, "fixed")
  if (!isTRUE(parametric)) fail("settings", "`parametric` must be TRUE")
  if (!isFALSE(exponentiate)) {
    fail("settings", "`exponentiate` has no meaning for a difference; `tidy(x, \"estimates\")` has any ratios")
  }
}

tidy_table <- function(frame) {
  none <- data.frame(term = character(), estimate = double(), conf.low = double(), conf.high = double())
  tibble::as_tibble(frame %||% none)
}

#' Estimates, a one-row summary, and the data with their results
#'
#' These are the generics of broom and of base R. With them, [mice::pool()] can join the average effects of several
#' imputations. It gets the degrees of freedom of their confidence intervals, which allow for clusters and weights.
#'
#' `coef()` and `confint()` are about the average effect. The interval for each subject's own effect is in the table,
#' which `augment()` joins to the data.
#'
#' @param x,object A result or a model.
#' @param what Which estimates:
#'
#'   * `"average"`: the average effect of each treated arm, with its standard error and p-value. With several
#'     outcomes, every table has their rows in turn, and `"estimates"` has the adjusted p-values.
#'   * `"estimates"`: the table of every estimate, such as the ATT and the LATE, with its `estimand`, `subgroup`,
#'     `standard_error`, `df` and `p_value`. `term` is its path in `$summary`, if it has one.
#'   * `"subgroups"`: the effect in each level of `by`.
#'   * `"drivers"`: that in the levels of the covariates most tied to the effect, and `"curves"` that along them.
#'   * `"fifths"`: that in each quintile of the expected effect, or CATE (GATES).
#'   * `"qini"`: the gain of treating each share of the subjects.
#'   * `"dose_response"`: the mean outcome along a `dose`. `band.low` and `band.high` hold at all doses at once.
#'   * `"units"`, `"event_study"`: for a [panel][ite_panel], the effect on each unit, with its interval at the level
#'     `1 - alpha`, and that by the periods since the start.
#' @param conf.level,level It must be the `confidence` of the result, since the intervals are computed with it.
#' @param conf.int `FALSE` leaves out the confidence intervals.
#' @param parm The names or positions of terms; by default all.
#' @param data The rows that the result is about, in their order. It is needed only if they came from a file.
#' @param newdata New rows for a model or a calibration.
#' @param ... With `newdata`, `augment()` passes them to [predict()][ite_predict]. Otherwise they are refused.
#' @return `tidy()`, `glance()` and `augment()` give tibbles. `guarantee` says what an estimate, or in `glance()` the
#'   intervals, may claim. The columns that `augment()` adds begin with a dot, as in `.ite_lower`. `coef()` gives a
#'   named vector, and `confint()` a matrix. `df.residual()` gives the average effect's degrees of freedom, or the least
#'   among several arms.
#' @examples
#' study <- ite_generate(rows = 400, dim = 3, seed = 1)
#' result <- ite_analyze(outcome ~ ., study, treatment, by = x1 > 0.5, learner = "linear", seed = 1)
#' tidy(result)
#' tidy(result, "subgroups")
#' glance(result)
#' augment(result)
#' confint(result)
#' @name ite_tidiers
NULL

#' @rdname ite_tidiers
#' @export
tidy.ite_report <- function(x, what = "average", conf.level = NULL, ..., # nolint: object_name_linter.
                            conf.int = TRUE) { # nolint: object_name_linter.
  check_tidy_dots(...)
  about <- records(x)
  if (identical(what, "units")) about$confidence <- 1 - about$alpha
  check_level(about, conf.level)
  what <- checked_choice("what", what, c(names(tidy_parts), "estimates", "dose_response"))
  frame <- tidy_table(switch(what,
    estimates = estimates_table(about),
    dose_response = dose_response(about),
    by_contrast(about, tidy_parts[[what]])
  ))
  if (checked_flag("conf.int", conf.int)) frame else frame[!names(frame) %in% c("conf.low", "conf.high")]
}

#' @export
tidy.ite_simulation <- function(x, ...) {
  check_unused("tidy", ...)
  tibble::as_tibble(rlang::duplicate(x$table))
}

#' @rdname ite_tidiers
#' @export
glance.ite_report <- function(x, ...) {
  check_unused("glance", ...)
  about <- records(x)
  if (length(about[["outcomes"]]) > 0) by_outcome(about, glance_row) else glance_row(about)
}

glance_row <- function(about) {
  tibble::tibble(
    nobs = about$rows$used, set.aside = about$rows$read - about$rows$used,
    clusters = about$design$clusters %||% NA_integer_, alpha = about$alpha,
    median.width = about$intervals$median_width %||% if (about$intervals$unbounded_share > 0) Inf else NA_real_,
    unbounded.share = about$intervals$unbounded_share, coverage = about$diagnostics$coverage$share %||% NA_real_,
    heterogeneity.p.value = about$heterogeneity$p_value %||% NA_real_,
    guarantee = about$claim$guarantee, warnings = length(about$warnings), seed = about$seed,
    df.residual = least_df(about)
  )
}

#' @export
glance.ite_simulation <- function(x, ...) {
  check_unused("glance", ...)
  tibble::as_tibble(Filter(function(value) is.atomic(value) && length(value) == 1, records(x)))
}

# The data with these columns, whose names gain a dot.
joined <- function(data, rows, columns) {
  data <- tibble::as_tibble(data, .name_repair = "minimal", rownames = if (tibble::has_rownames(data)) ".rownames")
  data <- data[rows, , drop = FALSE]
  data[paste0(".", names(columns))] <- rlang::duplicate(as.list(columns))
  data
}

# Results are joined by position. Of a file's rows, the table has only the outcome to tell their order by.
check_same_order <- function(x, data) {
  known <- x$input$data
  if (is.null(known) && !is.null(x$table[["outcome"]]) && nrow(data) > 0) {
    firsts <- !duplicated(source_rows(nrow(data), nrow(x$table)))
    known <- rlang::set_names(list(x$table$outcome[firsts]), x$table[["outcome_name"]][1] %||% x$summary$outcome)
  }
  is_shuffled <- function(name) {
    both <- lapply(list(known[[name]], data[[name]]), function(x) if (is.atomic(x) && !is_garbled(x)) as.vector(x))
    are_equal <- function(pair) isTRUE(all.equal(pair[[1]], pair[[2]]))
    !are_equal(both) && are_equal(lapply(both, sort, na.last = TRUE))
  }
  for (name in Filter(is_shuffled, intersect(names(known), names(data)))) {
    fail("data", "`data` has the result's rows in another order, as its column '", name, "' shows")
  }
}

#' @rdname ite_tidiers
#' @export
augment.ite_result <- function(x, data = NULL, ..., newdata = NULL) {
  if (!is.null(newdata)) {
    if (!is.null(data)) fail("settings", "`data` and `newdata` are both given; give one")
    return(augment(model_of(x), newdata, ...))
  }
  check_unused("augment", ...)
  if (!is.null(data)) check_same_order(x, as_frame(data, "data"))
  data <- data %||% x$input$data
  if (is.null(data) || is.null(x$input)) fail("settings", "`data` is needed: the rows that the result is about")
  rows <- x$input$chosen %||% seq_len(nrow(data))
  if (nrow(data) != NROW(x$input$data %||% data) || length(rows) != x$summary$rows$read && is.null(x$model)) {
    fail("data", "`data` has ", nrow(data), " rows, which is not what the result is about")
  }
  joined(data, rows[source_rows(length(rows), nrow(x$table))], x$table[x$input$added])
}

#' @rdname ite_tidiers
#' @export
augment.ite_model <- function(x, newdata = NULL, ...) {
  augment(ite_predict(x, newdata, ...))
}

#' @rdname ite_tidiers
#' @export
coef.ite_report <- function(object, ...) {
  check_unused("coef", ...)
  averages <- named_averages(records(object))
  rlang::set_names(averages$estimate, averages$term)
}

# With several outcomes, each term begins with its own.
named_averages <- function(about) {
  averages <- tidy_table(by_contrast(about, average_row))
  if (!is.null(averages[["outcome"]])) averages$term <- paste(averages$outcome, averages$term, sep = ":")
  averages
}

#' @rdname ite_tidiers
#' @export
confint.ite_report <- function(object, parm, level = NULL, ...) {
  check_unused("confint", ...)
  about <- records(object)
  check_level(about, level)
  averages <- named_averages(about)
  tails <- paste(format(50 * (1 + c(-1, 1) * (about$confidence %||% NA)), trim = TRUE, digits = 4), "%")
  limits <- matrix(c(averages$conf.low, averages$conf.high), ncol = 2, dimnames = list(averages$term, tails))
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

#' @rdname ite_tidiers
#' @export
df.residual.ite_report <- function(object, ...) {
  check_unused("df.residual", ...)
  least_df(records(object))
}

least_df <- function(about) {
  is_average <- function(row) {
    row$estimand %in% c("average", "treated", "controls", "overlap") && is.null(row[["subgroup"]])
  }
  averages <- Filter(is_average, about[["estimates"]])
  # The population that was asked for comes first.
  averages <- Filter(function(row) row$estimand == averages[[1]]$estimand, averages)
  min((if (is.null(about[["estimates"]])) stored_df(about) else unlist(lapply(averages, `[[`, "df"))) %||% NA_real_)
}
