# A randomized study whose effect grows with x1.
trial <- function(rows = 300, seed = 1) {
  set.seed(seed)
  study <- data.frame(
    x1 = rnorm(rows), x2 = runif(rows, 1, 2), region = factor(sample(c("east", "north", "west"), rows, TRUE)),
    t = rbinom(rows, 1, 0.5)
  )
  study$y <- study$x1 + 3 * (study$region == "north") + study$t * (2 + study$x1) + rnorm(rows)
  study
}

# Follow-up times with censoring (0), the event (1) and a competing one (2).
follow_up <- function(rows = 400) {
  study <- trial(rows)[c("x1", "t")]
  times <- cbind(runif(rows, 2, 20), rexp(rows, exp(study$x1 / 2 - study$t) / 5), rexp(rows, 1 / 15))
  cbind(study, time = apply(times, 1, min), cause = max.col(-times) - 1)
}

quietly <- function(code) {
  suppressWarnings(code, classes = "ite_warning")
}

analyze <- function(...) {
  quietly(ite_analyze(..., learner = "linear", seed = 1))
}

fit <- function(...) {
  quietly(ite_fit(..., learner = "linear", seed = 1))
}

expect_same_numbers <- function(result, expected) {
  columns <- c("ite_lower", "ite_upper", "cate")
  testthat::expect_identical(as.list(result$table[columns]), as.list(expected$table[columns]))
}

expect_figures <- function(result, figures) {
  for (figure in figures) {
    layers <- testthat::expect_silent(ggplot2::ggplot_build(autoplot(result, figure)))$data
    testthat::expect_gt(sum(vapply(layers, nrow, 0)), 1)
  }
}
