# A result that version 0.1 saved has no table of estimates, so they are gathered from its summary.

# Every estimate of a part of the summary, named by its path, and with the guarantee of the nearest claim.
estimates_in <- function(part, path = character(), guarantee = NA_character_) {
  if (!is.list(part) || is.null(names(part))) {
    return(NULL)
  }
  guarantee <- part[["claim"]]$guarantee %||% guarantee
  own <- if ("estimate" %in% names(part)) c(part["estimate"], part[["interval"]] %||% part[c("lower", "upper")])
  own <- estimate_row(own, term = paste(path, collapse = "."))
  if (!is.null(own)) own$guarantee <- guarantee
  rbind(own, stacked(part, estimates_in, lapply(names(part), function(name) c(path, name)), guarantee))
}

stored_estimates <- function(about) {
  parts <- c("average_effect", "risk", "compliers", "policy", "cate_slope", "backtest")
  overall <- estimates_in(about[["allocation"]], "allocation")
  frame <- by_contrast(about, function(results) estimates_in(results[intersect(parts, names(results))]))
  rbind(frame, if (!is.null(overall)) cbind(overall, contrast = NA))
}

# Those of the t distribution that gives an average its limits. The library keeps them within this range.
degrees_of_freedom <- function(average, confidence, range = c(1, 1e4)) {
  critical <- max(abs(unlist(average$interval) - average$estimate)) / average$standard_error
  excess <- function(log_df) stats::qt(0.5 + confidence / 2, exp(log_df)) - critical
  if (!isTRUE(excess(log(range[1])) > 0)) {
    range[1]
  } else if (excess(log(range[2])) >= 0) {
    range[2]
  } else {
    exp(stats::uniroot(excess, log(range), tol = 1e-9)$root)
  }
}

stored_df <- function(about) {
  by_contrast(about, function(results) {
    average <- results[["average_effect"]]
    if (!is.null(average)) data.frame(df = degrees_of_freedom(average, about$confidence))
  })$df
}
