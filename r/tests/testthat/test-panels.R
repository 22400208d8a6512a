set.seed(1)
stores <- expand.grid(store = LETTERS, week = as.Date("2024-01-01") + 7 * 0:29)
opening <- stores$week[24 * 26 + 1]
stores$promoted <- stores$store %in% c("C", "K") & stores$week >= opening
stores$sales <- as.integer(stores$store) %% 7 + sin(as.integer(stores$week)) + 5 * stores$promoted + rnorm(780)
stores <- stores[sample(780), ]

panel <- function(data = stores, ...) {
  suppressWarnings(
    ite_panel(data, unit = "store", time = "week", outcome = "sales", ..., seed = 1),
    classes = "ite_warning"
  )
}
result <- panel(treatment = promoted)

test_that("units and periods come back with their classes, beside their own outcomes", {
  stores$week <- .POSIXct(86400 * as.double(stores$week) + 3600, "Asia/Tokyo")
  table <- panel(stores, treated_units = c("C", "K"), start = min(stores$week[stores$promoted]))$table
  expect_identical(table$ite_lower, result$table$ite_lower)
  expect_identical(levels(table$unit), LETTERS)
  expect_identical(table$outcome, stores$sales[match(paste(table$unit, table$time), paste(stores$store, stores$week))])
  expect_identical(panel(treated_units = c("C", "K"), start = opening)$table, result$table)
  expect_identical(result$table$time[result$table$since == 0], rep(opening, 2))
})

test_that("the generics give a panel's numbers", {
  expect_lt(abs(coef(result) - 5), 3 * tidy(result)$std.error)
  expect_identical(tidy(result, "units")$conf.low, result$summary$units$effect$lower)
  expect_identical(tidy(result, "event_study")$since, result$summary$event_study$since)
  expect_identical(glance(result)$treated.units, 2L)
  expect_identical(augment(result)$.ite_upper, result$table$ite_upper)
  expect_figures(result, c("path", "path:K", "effects", "event_study"))
})

test_that("a plan gives what could be detected", {
  planned <- panel(plan = 4, treated_units = "C", subset = week < opening)
  expect_setequal(planned$table$unit, stores$store)
  expect_gt(glance(planned)$detectable.effect, 0)
  expect_error(panel(treatment = promoted, learner = "linear"), "no meaning", class = "ite_settings_error")
})
