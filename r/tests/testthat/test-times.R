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
  expect_error(survive(Surv(time, cause) ~ x1), "say what each means", class = "ite_data_error")
})

test_that("in Surv(), 1 is the event whatever the column is called", {
  skip_if_not_installed("survival")
  skip_if_not_installed("haven")
  study <- transform(follow_up(), cnsr = as.numeric(cause != 1), alive = as.numeric(cause == 1))
  survive <- function(formula, ..., data = study) {
    analyze(formula, data, t, horizon = 5, propensity = 0.5, censoring_model = "constant", ...)
  }
  expected <- survive(Surv(time, cause == 1) ~ x1)
  expect_gt(confint(expected)[1], 0)
  study$cnsr_times <- survival::Surv(study$time, study$alive)
  study$died <- haven::labelled(study$alive, c(Censored = 0, Death = 1))
  ways <- c(
    Surv(time, 1 - cnsr) ~ x1, Surv(time, 2 - cnsr) ~ x1, Surv(time, !cnsr) ~ x1, Surv(time, factor(1 - cnsr)) ~ x1,
    Surv(time, died) ~ x1, cnsr_times ~ x1, Surv(time, factor(cnsr, labels = c("Dead", "Living"))) ~ x1
  )
  for (formula in ways) expect_same_numbers(survive(formula), expected)
  expect_message(expect_same_numbers(survive(Surv(time, alive) ~ x1), expected), "1 in `alive` is the event")
  expect_same_numbers(survive(Surv(time, cnsr) ~ x1, event = 0), expected)

  expect_error(survive(Surv(time, 1 - cnsr) ~ x1, event = 0), "1 or TRUE is the event", class = "ite_settings_error")
  expect_error(survive(time ~ x1, status = 1 - cnsr), "say with `event` which", class = "ite_settings_error")
  study$died <- haven::labelled(study$cnsr + 1, c(Dead = 1, Alive = 2))
  expect_error(survive(Surv(time, died) ~ x1), "name the event's label", class = "ite_data_error")
  expect_same_numbers(survive(Surv(time, died) ~ x1, event = "Dead"), expected)
})

test_that("lubridate's spans of time are their whole length", {
  skip_if_not_installed("lubridate")
  study <- transform(follow_up(), time = round(86400 * time), died = cause == 1, x1 = round(3600 * (x1 + 5)))
  survive <- function(horizon) suppressMessages(analyze(Surv(time, died) ~ x1, study, t, horizon = horizon, keep = x1))
  expected <- survive(5 * 86400)
  expect_error(survive(lubridate::days(5)), "`horizon` cannot be", class = "ite_settings_error")
  seconds <- study[c("time", "x1")]
  since <- function(seconds) lubridate::interval(.POSIXct(0, "UTC"), .POSIXct(seconds, "UTC"))
  for (span in c(lubridate::seconds_to_period, lubridate::dseconds, since)) {
    study$time <- span(seconds$time)
    study$x1 <- span(seconds$x1)
    result <- survive(lubridate::days(5))
    expect_same_numbers(result, expected)
    expect_identical(result$table$x1, study$x1)
  }
})

test_that("predictions and amounts that are durations get the outcome's units", {
  study <- trial()
  days <- function(numbers) as.difftime(numbers, units = "days")
  hours <- function(numbers) as.difftime(24 * numbers, units = "hours")
  timed <- transform(study, y = days(y), guess = hours(x1))
  result <- ite_calibrate(timed, timed, y, estimate = guess, seed = 1)
  expect_equal(result$table, ite_calibrate(study, study, y, estimate = x1, seed = 1)$table)
  expect_equal(predict(result, data.frame(guess = days(study$x1))), result$table)
  expect_equal(analyze(y ~ x1, timed, t, margin = hours(1))$summary$margin, 1)
  expect_error(analyze(y ~ x1, timed, t, better = "higher", cost = guess), "duration", class = "ite_settings_error")
})
