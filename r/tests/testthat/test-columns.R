study <- trial()
plain <- analyze(y ~ ., study, t)

test_that("a factor's first level is the control, unless the labels say otherwise", {
  arm <- function(...) transform(study, t = factor(t, ...))
  expect_message(result <- analyze(y ~ ., arm(0:1, c("placebo", "drug")), t), "control is 'placebo'")
  expect_same_numbers(result, plain)
  expect_same_numbers(expect_silent(analyze(y ~ ., arm(1:0, c("treated", "control")), t)), plain)
  expect_same_numbers(expect_silent(analyze(y ~ ., arm(1:0, c("drug", "placebo")), t, treated = "drug")), plain)
})

test_that("subgroups come in the order of their levels", {
  study$region <- relevel(study$region, "west")
  expect_identical(tidy(analyze(y ~ ., study, t, by = region), "subgroups")$level, levels(study$region))
})

test_that("a factor outcome is binary, ordinal or classes by its levels", {
  about <- function(outcome) suppressMessages(analyze(outcome ~ x1, study, t))$summary
  expect_identical(about(factor(study$y > 2, labels = c("well", "ill")))$labels, c("well", "ill"))
  steps <- c("low", "mid", "high")
  expect_identical(about(cut(study$y, 3, steps, ordered_result = TRUE))$levels, steps)
  expect_identical(about(cut(study$y, 3, 1:3))$outcome_type, "classes")
})

test_that("dates, durations, logicals and matrices are their numbers", {
  study$x2 <- round(100 * study$x2)
  expected <- analyze(y ~ x1 + x2, study, t)
  kinds <- list(
    as.integer(study$x2), .Date(study$x2), as.POSIXlt(.POSIXct(86400 * study$x2, "UTC")), matrix(study$x2),
    as.difftime(study$x2 / 60, units = "mins")
  )
  for (kind in kinds) {
    study$x2 <- kind
    expect_equal(analyze(y ~ x1 + x2, study, t == 1)$table$ite_lower, expected$table$ite_lower, tolerance = 1e-6)
  }
  study$x2 <- cbind(a = study$x1^2, b = study$x1^3)
  expect_setequal(analyze(y ~ . - region, study, t)$summary$covariates, c("x1", "x2[a]", "x2[b]"))
})

test_that("a labelled Stata file gives the same through haven as by its path", {
  skip_if_not_installed("haven")
  study$region <- haven::labelled(as.integer(study$region), c(east = 1L, north = 2L, west = 3L))
  study$t <- haven::labelled(2 - study$t, c(drug = 1, placebo = 2))
  study$x2 <- haven::labelled(replace(study$x2, 1:5, haven::tagged_na("a")), c(refused = haven::tagged_na("a")))
  file <- tempfile(fileext = ".dta")
  haven::write_dta(study, file)
  result <- analyze(y ~ ., haven::read_dta(file), t, treated = "drug")
  expect_s3_class(result$table, "tbl_df")
  expect_same_numbers(result, analyze(y ~ ., file, t, treated = 1))
  expect_true("north" %in% result$summary$baseline$level)
})

test_that("values that SPSS declares missing are gaps", {
  skip_if_not_installed("haven")
  declared <- transform(study, x1 = replace(x1, 1:9, -99))
  declared$x1 <- haven::labelled_spss(declared$x1, na_values = -99)
  expect_same_numbers(analyze(y ~ ., declared, t), analyze(y ~ ., transform(study, x1 = replace(x1, 1:9, NA)), t))
})

test_that("every row comes back in its place, with its name, its id and its kept columns", {
  study$t[3] <- study$y[4] <- study$x1[5] <- NA
  study$visit <- .POSIXct(1e9 + seq_len(300), "Asia/Tokyo")
  study$note <- as.list(300:1)
  row.names(study) <- paste0("p", 1:300)
  table <- analyze(y ~ ., study, t, id = visit, keep = c(note, region))$table
  expect_identical(row.names(table), row.names(study))
  expect_identical(list(table$visit, table$kept_note, table$region), list(study$visit, study$note, study$region))
  expect_identical(table$outcome[-3], study$y[-3])
  expect_false(is.na(table$note[3]))
  expect_true(is.finite(table$ite_lower[5]))
  expect_error(analyze(y ~ . - visit, study, t), "column 'note'", class = "ite_data_error")
})

test_that("text is read in its own encoding", {
  levels(study$region) <- iconv(c("\u00e9st", "nord", "w\u00e9st"), "UTF-8", "latin1")
  expect_true("w\u00e9st" %in% tidy(analyze(y ~ ., study, t, by = region), "subgroups")$level)
  study$region <- `Encoding<-`(rep(c("a", "\xff"), 150), "bytes")
  expect_error(analyze(y ~ ., study, t), "unknown encoding", class = "ite_data_error")
})

test_that("text that cannot be read matters only in a column that is used", {
  study$remark <- `Encoding<-`("caf\xe9", "UTF-8")
  study$answer <- factor(study$remark)
  study[[study$remark[1]]] <- 1
  expect_same_numbers(analyze(y ~ x1 + x2 + region, study, t), plain)
  expect_error(analyze(y ~ answer, study, t), "'answer' has text in an unknown encoding", class = "ite_data_error")
})

test_that("a level that the library reads as missing, or as another's spelling, has no meaning of its own", {
  blanks <- c("", " ", "refused", toupper(missing_words))
  holed <- function(labels, levels) factor(replace(labels, seq_along(blanks), blanks), c(blanks, levels))
  run <- function(data, ...) suppressMessages(analyze(..., data = data, treatment = t, na = "refused"))
  gaps <- function(column) replace(column, seq_along(blanks), NA)
  said <- c("well", "ill")[1 + (study$y > 2)]
  expected <- run(transform(study, y = gaps(y > 2)), y ~ x1)
  expect_same_numbers(run(transform(study, y = holed(said, c("well", "ill"))), y ~ x1), expected)
  said[which(said == "well")[20]] <- "well "
  expect_same_numbers(run(transform(study, y = holed(said, c("well", "well ", "ill"))), y ~ x1), expected)
  arms <- holed(c("placebo", "drug")[study$t + 1], c("placebo", "drug"))
  expect_same_numbers(run(transform(study, t = arms), y ~ x1), run(transform(study, t = gaps(t)), y ~ x1))

  times <- follow_up()
  states <- holed(c("lost", "relapse", "other")[times$cause + 1], c("lost", "relapse", "other"))
  expect_same_numbers(
    run(transform(times, cause = states), Surv(time, cause) ~ x1, horizon = 5),
    run(transform(times, cause = gaps(cause)), Surv(time, cause) ~ x1, horizon = 5, competing = 2)
  )
})

test_that("arms whose labels have commas each get their own amount", {
  arms <- c("Placebo", "X1, 10 mg", "X1, 20 mg")
  study$t <- factor(arms[1 + study$t * (1 + seq_len(300) %% 2)], arms)
  run <- function(...) suppressMessages(analyze(y ~ . + region, study, t, group = region, ...))
  expected <- run(propensity = stats::setNames(c(0.5, 0.25, 0.25), arms))
  expect_setequal(expected$summary$covariates, c("x1", "x2", "region"))
  other <- run(propensity = stats::setNames(c(0.5, 0.25, 0.25), arms), control = arms[2])
  expect_identical(tidy(other)$contrast, paste(arms[-2], "-", arms[2]))
  computed <- run(propensity = c(Placebo = pmin(x2, 0.5), "X1, 10 mg" = pmin(x2, 0.25), "X1, 20 mg" = pmin(x2, 0.25)))
  expect_equal(coef(computed), coef(expected), tolerance = 0.05)
})
