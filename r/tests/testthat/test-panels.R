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

test_that("clusters and weights are columns or expressions, and a treatment may end", {
  stores$people <- 3
  found <- panel(stores, treatment = promoted, cluster = as.integer(store) %/% 2, weight = people, scale = "other")
  expect_equal(found$summary$average_effect$total$estimate, 3 * 12 * unname(coef(found)))
  expect_false(is.null(found$summary$cluster))
  ended <- panel(treatment = promoted & week < opening + 21)
  expect_true("afterwards" %in% tidy(ended, "estimates")$term)
  expect_identical(panel(treatment = promoted & week == opening, lasting = TRUE)$table, result$table)
  expect_length(panel(plan = 4, choose = 3, subset = week < opening)$summary$chosen, 3)
})

test_that("a start is read on the periods' own clock", {
  clock <- function(days, zone) as.POSIXct(format(days), zone)
  for (zone in c("Asia/Tokyo", "America/New_York")) {
    local <- transform(stores, week = clock(week, zone))
    for (start in list(format(opening), opening, clock(opening, zone))) {
      table <- panel(local, treated_units = c("C", "K"), start = start)$table
      expect_identical(table$time[table$since == 0], rep(clock(opening, zone), 2))
    }
    expect_identical(panel(treated_units = c("C", "K"), start = clock(opening, zone))$table, result$table)
  }
  hourly <- transform(stores, week = clock("2024-10-26 12:00", "Europe/Paris") + 3600 * as.double(week - min(week)) / 7)
  expect_error(panel(hourly, treated_units = "C", start = "2024-10-27 11:00"), "set back", class = "ite_settings_error")
  expect_equal(coef(panel(hourly, treatment = promoted)), coef(result))
})

test_that("durations keep their units, as the outcome and as the periods", {
  timed <- transform(stores, sales = as.difftime(sales, units = "days"), week = week - min(week))
  found <- panel(timed, treated_units = c("C", "K"), start = 7 * 24)
  expect_equal(coef(found), coef(result))
  expect_identical(found$table$time[found$table$since == 0], as.difftime(c(168, 168), units = "days"))
})

test_that("a factor's levels order the periods, unless they were sorted or moved for another purpose", {
  place <- as.integer(factor(stores$week))
  effect <- function(periods) coef(suppressMessages(panel(transform(stores, week = periods), treatment = promoted)))
  for (labels in list(paste0("W", c(43:52, 1:20)), rev(c(letters, "za", "zb", "zc", "zd")))) {
    expect_equal(effect(factor(labels[place], labels)), coef(result))
  }
  moved <- list(
    factor(paste("week", place)), relevel(factor(place), "24"), factor(place, 30:1), relevel(factor(1990 + place), 30)
  )
  for (periods in moved) expect_equal(effect(periods), coef(result))
})

test_that("a column of starts stands for the treatment, in any class", {
  never <- !stores$store %in% c("C", "K")
  stores$began <- replace(rep(opening, 780), never, NA)
  expect_identical(panel(stores, start = began)$table, result$table)
  expect_identical(panel(stores, treatment = began + 2)$table, result$table)
  tokyo <- function(days) as.POSIXct(format(days), "Asia/Tokyo", format = "%Y-%m-%d")
  expect_equal(coef(panel(transform(stores, week = tokyo(week), began = tokyo(began)), start = "began")), coef(result))
  years <- transform(stores, week = 1990 + as.integer(factor(week)))
  for (code in c(0, Inf)) expect_equal(coef(panel(years, start = ifelse(never, code, 2015))), coef(result))
  expect_error(panel(start = opening), "go together", class = "ite_settings_error")
})

test_that("zoo's months and quarters take a start as a label, a date or one of their own", {
  place <- as.integer(factor(stores$week)) - 1
  for (kind in c("yearmon", "yearqtr")) {
    parts <- if (kind == "yearmon") 12 else 4
    year <- 2020 + 24 / parts
    stores$week <- structure(2020 + place / parts, class = kind)
    for (start in list(structure(year, class = kind), paste0(year, "-01"), as.Date(paste0(year, "-01-20")))) {
      table <- panel(stores, treated_units = c("C", "K"), start = start)$table
      expect_identical(table$ite_lower, result$table$ite_lower)
      expect_s3_class(table$time, kind)
    }
  }
})

test_that("weeks over New Year stop unless their levels are set", {
  stores$week <- ordered(paste0("W", c(43:52, 1:20))[as.integer(factor(stores$week))])
  expect_error(panel(stores, treatment = promoted), "period-order", class = "ite_study_error")
  expect_equal(coef(panel(stores, treatment = promoted, accept = "period-order")), coef(result))
})
