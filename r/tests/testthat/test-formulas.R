study <- trial()
plain <- analyze(y ~ x1 + x2 + region, study, t)

test_that("every way to name the columns gives one result", {
  column <- "t"
  expect_same_numbers(analyze(y ~ ., study, "t"), plain)
  expect_same_numbers(analyze(y ~ ., study, column), plain)
  expect_same_numbers(analyze(y ~ ., study, t == 1), plain)
  expect_same_numbers(analyze(y ~ ., study, study[["t"]]), plain)
  expect_same_numbers(analyze(y ~ t + x1 + x2 + region, study, t), plain)
  expect_same_numbers(study |> analyze(y ~ ., treatment = t), plain)
  expect_same_numbers(analyze(study, outcome = y, covariates = x1:region, treatment = t), plain)
  expect_same_numbers(with(study, analyze(y ~ x1 + x2 + region, treatment = t)), plain)
  expect_same_numbers(do.call(analyze, list(y ~ ., study, study$t, exclude = "t")), plain)
  expect_same_numbers((function(arm) analyze(y ~ ., study, {{ arm }}))(t), plain) # nolint: brace_linter.
  expect_false(identical(analyze(y ~ x1, study, t)$table, plain$table))
})

test_that("a file's path stands for its rows", {
  file <- tempfile(fileext = ".csv")
  write.csv2(study, file, row.names = FALSE)
  expect_equal(analyze(y ~ ., file, t)$table, plain$table, tolerance = 1e-6)
  expect_error(analyze(y ~ log(x2), file, t), "read it into a data frame", class = "ite_settings_error")
})

test_that("the dot leaves out what is taken away, has a role, or went into the outcome", {
  study$site <- rep(1:50, 6)
  covariates <- function(...) sort(analyze(..., data = study, treatment = t)$summary$covariates)
  expect_identical(covariates(y ~ . - x2 - site + log(x2)), c("log(x2)", "region", "x1"))
  expect_identical(covariates(y ~ ., cluster = ~site, keep = "reg*"), c("x1", "x2"))
  expect_identical(covariates(y ~ . + cluster(site)), c("region", "x1", "x2"))
  expect_identical(covariates(y ~ . + region, group = region, id = site, keep = "x2*"), c("region", "x1"))
  expect_identical(covariates(I(y - x2) ~ . - site), c("region", "x1"))
  expect_identical(covariates(y ~ . - site, by = x1 > 0, propensity = 0.5 + 0 * x2), c("region", "x1", "x2"))
  expect_length(analyze(y ~ 1, study, t)$summary$covariates, 0)
})

test_that("what a formula cannot mean is refused", {
  for (formula in c(y ~ x1 * x2, y ~ x1 + offset(x2), y ~ x1 + (1 | region), y ~ strata(region), ~x1, y ~ I(t * x1))) {
    expect_error(analyze(formula, study, t), class = "ite_settings_error")
  }
  expect_error(analyze(y ~ abs(y), study, t), "computed from the outcome", class = "ite_settings_error")
  expect_error(analyze(y ~ x1, study, t, covariates = x2), "give it once", class = "ite_settings_error")
  expect_error(analyze(y ~ regoin, study, t), "did you mean 'region'", class = "ite_data_error")
  expect_error(analyze(y ~ . - regoin, study, t), "did you mean 'region'", class = "ite_data_error")
  expect_error(analyze(y ~ log(region), study, t), "cannot be computed", class = "ite_data_error")
})

test_that("predict() computes the terms again, with what they learned from the study", {
  model <- fit(y ~ poly(x1, 2) + scale(x2) + splines::ns(x2, 2) + factor(region), study, t)
  all <- predict(model, study)
  expect_equal(predict(model, study[7:8, c("x2", "region", "x1")])$ite_lower, all$ite_lower[7:8], tolerance = 1e-6)
  expect_gt(sd(all$ite_lower), 0.1)
  x2 <- study$x2
  expect_error(predict(model, study[c("x1", "region")]), "no column 'x2'", class = "ite_data_error")
})

test_that("a term that would change with the new rows is refused", {
  expect_error(fit(y ~ I(x1 - mean(x1)), study, t), "depends on the other rows", class = "ite_settings_error")
  expect_error(fit(y ~ cut(x1, 3), study, t), "depends on the other rows", class = "ite_settings_error")
  chances <- glm(t ~ x1, binomial, study)
  expect_error(fit(y ~ I(x2 * fitted(chances)), study, t), "depends on the other rows", class = "ite_settings_error")
  model <- fit(y ~ x1, study, t, propensity = fitted(chances), estimated = TRUE)
  expect_error(predict(model, trial(seed = 2)), "computed from no column", class = "ite_data_error")
  expect_s3_class(fit(y ~ cut(x1, c(-Inf, 0, Inf)) + relevel(region, "west"), study, t), "ite_model")
})

test_that("subset keeps the rows' numbers, also in errors, and counts its gaps", {
  rows <- which(study$x2 > 1.3)
  result <- analyze(y ~ ., study, t, subset = x2 > 1.3)
  expect_same_numbers(result, analyze(y ~ ., study[rows, ], t))
  expect_identical(result$table$row, rows)
  expect_identical(augment(result)$x1, study$x1[rows])
  study$x2[1:2] <- NA
  expect_message(analyze(y ~ ., study, t, subset = x2 > 1.3), "NA in 2 of the rows", class = "ite_message")
  study$y[250] <- Inf
  expect_error(analyze(y ~ ., study, t, subset = 101:300), "row 250", class = "ite_data_error")
})

test_that("Surv() is a time and a status, however that is coded", {
  skip_if_not_installed("survival")
  study <- transform(follow_up(), died = as.numeric(cause == 1), cause = NULL)
  expected <- analyze(study, outcome = time, status = died, treatment = t, horizon = 5)
  survive <- function(formula, data = study, horizon = 5) analyze(formula, data, t, horizon = horizon)
  expect_same_numbers(survive(Surv(time, died) ~ .), expected)
  expect_same_numbers(survive(survival::Surv(event = died + 1, time = time) ~ .), expected)
  expect_same_numbers(survive(Surv(time, cnsr == 0) ~ x1, transform(study, cnsr = 1 - died)), expected)
  study$both <- survival::Surv(study$time, study$died)
  expect_same_numbers(survive(both ~ x1), expected)
  study$time <- as.difftime(study$time, units = "weeks")
  expect_same_numbers(survive(Surv(time, died) ~ x1, horizon = as.difftime(35, units = "days")), expected)
  expect_error(survive(Surv(0 * time, time, died) ~ x1), "censored on the right", class = "ite_settings_error")
})

test_that("a factor's further levels are competing events", {
  skip_if_not_installed("survival")
  study <- follow_up()
  survive <- function(formula, ...) analyze(formula, study, t, horizon = 5, ...)
  expected <- survive(Surv(time, cause) ~ x1, event = 1, competing = 2)
  study$state <- factor(study$cause, 0:2, c("lost", "relapse", "death"))
  expect_message(result <- survive(Surv(time, state) ~ x1), "`competing` is 'death'")
  expect_same_numbers(result, expected)
  study$both <- survival::Surv(study$time, study$state)
  expect_same_numbers(suppressMessages(survive(both ~ x1)), expected)
  other <- suppressMessages(survive(Surv(time, state) ~ x1, event = "death"))
  expect_equal(other$summary$risk$plain, expected$summary$risk$competing$plain)
  expect_error(survive(Surv(time, cause) ~ x1), "third status", class = "ite_data_error")
})
