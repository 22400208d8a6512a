# What the order of a factor's levels means in R: the first is the reference. Arguments override all of it.

role_values <- function(rows, settings, role) {
  column <- if (!is.null(settings[[role]])) rows$columns[[settings[[role]]]]
  if (is.null(rows$chosen) || is.null(column)) column else taken(column, rows$chosen)
}

used_levels <- function(column) {
  if (is.factor(column)) levels(column)[tabulate(column, nlevels(column)) > 0 & !is.na(levels(column))]
}

# These say which is which in any order, and the library knows them.
yes_or_no <- list(c("0", "1"), c("false", "true"), c("no", "yes"))
treated_or_not <- list(c("control", "treated"), c("control", "treatment"))
censored_or_not <- list(c("censored", "event"), c("alive", "dead"), c("living", "deceased"), c("censor", "died"))

is_among <- function(levels, pairs) {
  any(vapply(pairs, setequal, NA, tolower(levels)))
}

with_arm_levels <- function(rows, settings) {
  levels <- used_levels(role_values(rows, settings, "treatment"))
  is_evident <- is_among(levels, c(yes_or_no, treated_or_not)) && is.null(settings[["arms"]])
  if (any(c("control", "treated") %in% names(settings)) || length(levels) < 2 || is_evident) {
    return(settings)
  }
  note("The control is '", levels[1], "', the first level of `", settings$treatment, "`. `control` names another.")
  settings$control <- levels[1]
  if (length(levels) > 2) settings$arms <- settings[["arms"]] %||% levels[-1]
  settings
}

with_outcome_levels <- function(rows, settings) {
  outcome <- role_values(rows, settings, "outcome")
  if (!is.factor(outcome) || any(c("event", "order", "status") %in% names(settings))) {
    return(settings)
  }
  levels <- used_levels(outcome)
  usual <- if (length(levels) == 2) "binary" else if (is.ordered(outcome)) "ordinal" else "classes"
  settings$outcome_type <- c(setdiff(settings[["outcome_type"]], "auto"), usual)[1]
  if (settings$outcome_type == "ordinal") settings$order <- levels(outcome)
  if (all(settings$outcome_type == "binary", length(levels) == 2, !is_among(levels, yes_or_no))) {
    note("The event is '", levels[2], "', the second level of `", settings$outcome, "`. `event` names another.")
    settings$event <- levels[2]
  }
  settings
}

with_endings <- function(rows, settings) {
  status <- role_values(rows, settings, "status")
  given <- lapply(settings[intersect(c("event", "censored", "competing"), names(settings))], word_text)
  if (is.factor(status) && !is_among(levels(status), c(yes_or_no, censored_or_not))) {
    return(c(settings, level_endings(status, given)))
  }
  # Such as `cnsr == 0`, whose name the library would doubt.
  is_condition <- is.logical(status) && !settings$status %in% names(rows$mask) && !is.null(rows$data)
  if (is_condition && length(given) == 0) settings$event <- TRUE
  settings
}

# As in survival, a factor's first level is censoring. Its second is the event, and any others compete with that.
level_endings <- function(status, given) {
  censored <- given$censored %||% setdiff(levels(status)[1], unlist(given))
  others <- setdiff(used_levels(status), c(censored, unlist(given)))
  event <- given$event %||% utils::head(others, 1)
  meanings <- list(censored = intersect(censored, used_levels(status)), event = event)
  if (length(censored) > 0) meanings$competing <- setdiff(others, event)
  meanings <- Filter(length, meanings[setdiff(names(meanings), names(given))])
  if (length(meanings) > 0) {
    assumed <- paste0("`", names(meanings), "` is ", vapply(meanings, listed, ""), collapse = "; ")
    note("By the order of the status's levels, ", assumed, ".")
  }
  meanings
}
