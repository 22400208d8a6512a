# A model's computed columns, made again for new rows. Each must depend on its own row alone: what it has learned from
# the study is frozen, and a term that still looks at other rows is refused.

response_roles <- c("outcome", "status", "treatment", "dose")
# Those whose columns a model may need of new rows.
scoring_roles <- c(
  "covariates", "group", "strata", "weight", "propensity", "cost", "dose",
  "estimate", "spread", "lower", "upper", "probabilities"
)

recipes_for <- function(recipes, roles) {
  Filter(function(recipe) recipe$role %in% roles, recipes)
}

made_by <- function(recipes) {
  unlist(lapply(recipes, `[[`, "makes"), use.names = FALSE)
}

input_values <- function(rows, recipe) {
  lapply(rlang::set_names(recipe$inputs), function(name) rows$mask[[name]] %||% outer_value(name, recipe$quosure))
}

# A column of no rows, if its class has something that its values decide: a factor's levels, or a difftime's units.
prototype_of <- function(value) {
  if (is.factor(value) || is.character(value) || inherits(value, "difftime")) taken(value, 0)
}

# The column with the levels or the units of the study's. Levels that the study lacks come last.
conformed <- function(column, prototype) {
  if (is.factor(prototype)) {
    labels <- as.character(column)
    factor(labels, union(levels(prototype), labels[!is.na(labels)]), ordered = is.ordered(prototype), exclude = NULL)
  } else if (is_duration(column) && is_duration(prototype) && !identical(time_unit(column), units(prototype))) {
    as.difftime(in_units(column, units(prototype)), units = units(prototype))
  } else if (is.factor(column) && is.character(prototype)) {
    as.character(column)
  } else {
    column
  }
}

# A part of an expression may have no meaning by itself, as in with().
part_value <- function(rows, part, environment) {
  tryCatch(suppressWarnings(rlang::eval_tidy(part, rows$mask, environment)), error = function(cause) NULL)
}

# Without levels, factor() deals its labels to whichever values are present.
with_labelled_levels <- function(rows, call, environment) {
  call <- match.call(factor, call)
  if (!is.null(call$labels) && is.null(call$levels)) {
    call$levels <- levels(factor(part_value(rows, call$x, environment)))
  }
  call
}

# The expression with what each call in it has learned from these rows, such as the centre of scale().
frozen_call <- function(rows, expression, environment, is_whole = FALSE) {
  if (rlang::is_quosure(expression)) {
    inner <- frozen_call(rows, rlang::quo_get_expr(expression), rlang::quo_get_env(expression), is_whole)
    return(rlang::quo_set_expr(expression, inner))
  }
  if (!is.call(expression) || rlang::is_call(expression, c("function", "~", "quote", "<-"))) {
    return(expression)
  }
  value <- part_value(rows, expression, environment)
  if (rlang::is_call(expression, "factor")) expression <- with_labelled_levels(rows, expression, environment)
  for (k in which(vapply(as.list(expression), is.call, NA))) {
    expression[[k]] <- frozen_call(rows, expression[[k]], environment)
  }
  expression <- stats::makepredictcall(value, expression)
  prototype <- if (all(!is_whole, !is.character(value), NROW(value) == rows$count)) prototype_of(value)
  if (is.null(prototype)) expression else as.call(list(conformed, expression, prototype))
}

# The recipe with all that it takes from the study and from the caller's variables, which may change later.
frozen <- function(recipe, rows) {
  outer <- setdiff(all.vars(rlang::quo_squash(recipe$quosure)), recipe$inputs)
  constants <- Filter(Negate(is.null), lapply(rlang::set_names(outer), outer_value, recipe$quosure))
  recipe$constants <- names(constants)
  recipe$prototypes <- Filter(Negate(is.null), lapply(input_values(rows, recipe), prototype_of))
  environment <- rlang::new_environment(rlang::duplicate(constants), rlang::quo_get_env(recipe$quosure))
  recipe$quosure <- rlang::quo_set_env(frozen_call(rows, recipe$quosure, is_whole = TRUE), environment)
  recipe
}

# Readies the study's recipes for new rows, and refuses now those that every prediction would refuse.
freeze_recipes <- function(rows) {
  rows$recipes <- lapply(rows$recipes, frozen, rows)
  for (recipe in recipes_for(rows$recipes, scoring_roles)) check_row_by_row(rows, recipe)
}

# The variables that a recipe is evaluated among.
recipe_mask <- function(recipe, mask) {
  names <- intersect(names(recipe$prototypes), names(mask))
  mask[names] <- Map(conformed, mask[names], recipe$prototypes[names])
  mask[setdiff(names(mask), recipe$constants)]
}

# Computes a model's columns for other rows. Those that are not `needed` are left out if that cannot be done.
apply_recipes <- function(rows, recipes, needed = made_by(recipes)) {
  for (recipe in recipes) {
    lacking <- setdiff(recipe$inputs, names(rows$mask))
    is_needed <- is.null(rows$path) && any(setdiff(recipe$makes, names(rows$columns)) %in% needed)
    if (length(lacking) == 0 && length(recipe$inputs) > 0) {
      value <- evaluated(list(mask = recipe_mask(recipe, rows$mask)), recipe$quosure, recipe$name)
      add_column(rows, recipe$role, recipe$name, recipe$quosure, value)
      # The study may have had no row that shows it, such as a missing value that is filled with the mean.
      if (any(recipe$makes %in% needed)) check_row_by_row(rows, recipe)
    } else if (is_needed) {
      refuse_lacking(recipe, lacking)
    }
  }
}

refuse_lacking <- function(recipe, lacking) {
  if (length(lacking) > 0) {
    fail("data", "there is no column '", lacking[1], "', which the model needs for `", recipe$name, "`")
  }
  # Such as `fitted(other)`, which would give the study's values again.
  fail("data", "`", recipe$name, "` is computed from no column, so new rows need a column of that name")
}

# Rows that span a column's values, with its extremes and a missing one.
spanning_rows <- function(column, most = 9) {
  values <- if (is.atomic(column)) as.vector(unclass(column))
  firsts <- which(!duplicated(values) & !is.na(values))
  if (is.numeric(values)) firsts <- firsts[order(values[firsts])]
  c(firsts[round(seq(1, length(firsts), length.out = min(length(firsts), most)))], utils::head(which(is.na(values)), 1))
}

# A column such as `I(x - mean(x))` would mean something else on new rows, and their intervals would not cover. So a row
# by itself must get the value that it has among the others. It is given twice, since poly() takes a single number for
# a degree.
check_row_by_row <- function(rows, recipe) {
  inputs <- input_values(rows, recipe)
  made <- rows$columns[recipe$makes]
  plain <- function(column) if (is.factor(column)) as.character(column) else as.vector(native_column(column))
  is_same_alone <- function(row) {
    twice <- function(x) if (length(dim(x)) == 2) x[c(row, row), , drop = FALSE] else taken(x, c(row, row))
    mask <- recipe_mask(recipe, lapply(inputs, twice))
    value <- tryCatch(suppressWarnings(rlang::eval_tidy(recipe$quosure, mask)), error = function(cause) NULL)
    alone <- lapply(flattened(recipe$name, value), plain)
    among <- lapply(made, function(column) plain(twice(column)))
    are_missing <- all(is.na(unlist(c(alone, among)))) && identical(unname(lengths(alone)), unname(lengths(among)))
    are_missing || isTRUE(all.equal(among, alone, check.attributes = FALSE))
  }
  tried <- if (length(inputs) > 0) unique(unlist(lapply(c(flattened_all(inputs), made[1]), spanning_rows)))
  if (!is.null(Find(Negate(is_same_alone), tried))) {
    fail(
      "settings", "`", recipe$name, "` depends on the other rows, so it would mean something else for new ones; ",
      "write its constants as numbers, or use scale(), poly() or splines::ns(), which remember theirs"
    )
  }
}
