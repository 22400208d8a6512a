test_that("several outcomes are stacked in every table, and each has its figures", {
  study <- trial()
  study$cured <- study$y + rnorm(300) > 2
  result <- analyze(cbind(y, cured) ~ ., study, t, propensity = 0.5)
  expect_identical(result$table, analyze(data = study, treatment = t, outcome = c(y, cured), propensity = 0.5)$table)
  alone <- analyze(y ~ x1 + x2 + region, study, t, propensity = 0.5)
  expect_identical(result$table$cate[result$table$outcome_name == "y"], alone$table$cate)

  expect_identical(tidy(result)$outcome, c("y", "cured"))
  expect_identical(coef(result)[["y:average_effect"]], coef(alone)[[1]])
  expect_identical(rownames(confint(result)), names(coef(result)))
  expect_identical(glance(result)$nobs, c(300L, 300L))
  expect_identical(augment(result)$x1, rep(study$x1, each = 2))
  averages <- subset(tidy(result, "estimates"), estimand == "average")
  expect_equal(min(averages$adjusted_p_value), 2 * min(averages$p_value))
  expect_figures(result, c("average", "y/effects", "y/curves", "cured/fifths"))
})

test_that("the average is that of the population, and a denominator keeps its units", {
  study <- trial()
  result <- analyze(y ~ ., study, t, population = "treated")
  lead <- subset(tidy(result, "estimates"), term == "average_effect")
  expect_identical(c(lead$estimand, lead$estimate, lead$df), c("treated", coef(result)[[1]], df.residual(result)))

  study <- transform(study, y = abs(y), weeks = rep(1:3, 100))
  rate <- analyze(y ~ ., study, t, per = weeks, propensity = 0.5)
  timed <- analyze(y ~ ., study, t, per = as.difftime(weeks, units = "weeks"), propensity = 0.5)
  expect_identical(coef(timed), coef(rate))
  expect_false("weeks" %in% timed$summary$covariates)
})

test_that("a column that tells of missing outcomes stops the run until it is auxiliary", {
  study <- trial(600)
  study$early <- study$y + rnorm(600, sd = 0.3)
  study$y[study$t == 1 & study$early - 2 * study$x1 - 3 * (study$region == "north") < 1.5] <- NA
  expect_error(analyze(y ~ . - early, study, t, propensity = 0.5), "auxiliary", class = "ite_study_error")
  result <- analyze(y ~ . + x1, study, t, propensity = 0.5, auxiliary = early)
  expect_identical(result$summary$auxiliary_columns, "early")
  expect_lt(abs(coef(result) - 2), 3 * tidy(result)$std.error)
})
