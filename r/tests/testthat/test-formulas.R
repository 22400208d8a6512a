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

test_that("the dot takes no column that identifies people, whatever else the formula names", {
  study$email <- sprintf("person%d@example.org", 1:300)
  study[["...1"]] <- 1:300
  for (formula in c(y ~ ., y ~ . + x1)) expect_same_numbers(analyze(formula, study, t), plain)
})

test_that("what a formula cannot mean is refused", {
  for (formula in c(y ~ x1 * x2, y ~ x1 + offset(x2), y ~ x1 + (1 | region), y ~ strata(region), ~x1, y ~ I(t * x1))) {
    expect_error(analyze(formula, study, t), class = "ite_settings_error")
  }
  expect_error(analyze(y ~ stats::offset(x2), study, t), "name the exposure in `per`", class = "ite_settings_error")
  expect_error(analyze(y ~ abs(y), study, t), "computed from the outcome", class = "ite_settings_error")
  expect_error(analyze(y ~ x1, study, t, covariates = x2), "give it once", class = "ite_settings_error")
  expect_error(analyze(y ~ regoin, study, t), "did you mean 'region'", class = "ite_data_error")
  expect_error(analyze(y ~ . - regoin, study, t), "did you mean 'region'", class = "ite_data_error")
  expect_error(analyze(y ~ log(region), study, t), "cannot be computed", class = "ite_data_error")
})

test_that("subset keeps the rows' numbers, also in errors, and counts its gaps", {
  rows <- which(study$x2 > 1.3)
  result <- analyze(y ~ ., study, t, subset = x2 > 1.3)
  expect_same_numbers(result, analyze(y ~ ., study[rows, ], t))
  expect_identical(result$table$row, rows)
  expect_identical(augment(result)$x1, study$x1[rows])
  study$x2[1:2] <- NA
  expect_message(analyze(y ~ ., study, t, subset = x2 > 1.3), "NA in 2 of the rows", class = "ite_message")
  study$y[250] <- 1e4
  wild <- analyze(y ~ x1, study, t, subset = 101:300, accept = "outlier")
  expect_match(wild$summary$warnings$message, "in row 250", all = FALSE)
  study$y[250] <- Inf
  expect_error(analyze(y ~ ., study, t, subset = 101:300), "row 250", class = "ite_data_error")
})
