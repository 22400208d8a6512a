# What the order of a factor's levels means in R: the first is the reference. Arguments override all of it.

role_values <- function(rows, settings, role) {
  column <- if (length(settings[[role]]) == 1) rows$columns[[settings[[role]]]]
  if (is.null(rows$chosen) || is.null(column)) column else taken(column, rows$chosen)
}

missing_words <- c("na", "n/a", "nan", "null", ".", "#n/a", "<na>", "nat", "\\n")

# The labels that the library tells apart, without those that it reads as missing.
known_labels <- function(labels, settings) {
  plain <- function(words) trimws(gsub("[\\h\\v]+", " ", readable(word_text(words)), perl = TRUE))
  missing <- c("", setdiff(missing_words, tolower(plain(settings[["not_na"]]))), tolower(plain(settings[["na"]])))
  labels <- labels[!is.na(labels) & !tolower(plain(labels)) %in% missing]
  labels[!duplicated(if (isTRUE(settings[["exact_labels"]])) plain(labels) else tolower(plain(labels)))]
}

used_levels <- function(column, settings) {
  if (is.factor(column)) known_labels(levels(column)[tabulate(column, nlevels(column)) > 0], settings)
}

# These say which is which in any order, and the library knows them.
yes_or_no <- list(c("0", "1"), c("false", "true"), c("no", "yes"))
treated_or_not <- list(c("control", "treated"), c("control", "treatment"))

is_among <- function(levels, pairs) {
  any(vapply(pairs, setequal, NA, tolower(trimws(readable(levels)))))
}

with_arm_levels <- function(rows, settings) {
  levels <- used_levels(role_values(rows, settings, "treatment"), settings)
  is_evident <- is_among(levels, c(yes_or_no, treated_or_not)) && is.null(settings[["arms"]])
  if (!is.null(settings[["treated"]]) || length(levels) < 2 || is_evident) {
    return(settings)
  }
  if (is.null(settings[["control"]])) {
    note("The control is '", levels[1], "', the first level of `", settings$treatment, "`. `control` names another.")
    settings$control <- levels[1]
  }
  others <- setdiff(levels, word_text(settings$control))
  # The library also finds a control that is spelled otherwise.
  if (length(others) == length(levels)) others <- "all"
  if (length(levels) > 2) settings$arms <- settings[["arms"]] %||% others
  settings
}

with_outcome_levels <- function(rows, settings) {
  outcome <- role_values(rows, settings, "outcome")
  if (!is.factor(outcome) || any(c("event", "order", "status") %in% names(settings))) {
    return(settings)
  }
  levels <- used_levels(outcome, settings)
  usual <- if (length(levels) == 2) "binary" else if (is.ordered(outcome)) "ordinal" else "classes"
  settings$outcome_type <- c(setdiff(settings[["outcome_type"]], "auto"), usual)[1]
  if (settings$outcome_type == "ordinal") settings$order <- known_labels(levels(outcome), settings)
  if (all(settings$outcome_type == "binary", length(levels) == 2, !is_among(levels, yes_or_no))) {
    note("The event is '", levels[2], "', the second level of `", settings$outcome, "`. `event` names another.")
    settings$event <- levels[2]
  }
  settings
}
