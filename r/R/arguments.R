# A call's arguments. The library knows its settings and checks them; only those about running are known here.

running_names <- c("threads", "quiet", "verbose", "progress")

library_options <- new.env()

# The options that the library declares for a command, or for any. Each has a name and a kind.
declared <- function(command = NULL) {
  if (is.null(library_options$all)) library_options$all <- jsonlite::parse_json(.Call(wrap__declared_options))
  if (is.null(command)) unlist(unname(library_options$all), recursive = FALSE) else library_options$all[[command]]
}

keyword_names <- function(command = NULL) {
  unique(vapply(declared(command), `[[`, "", "name"))
}

names_of_kind <- function(...) {
  kinds <- c(...)
  unique(unlist(lapply(declared(), function(option) if (option$kind %in% kinds) option$name)))
}

# The calling function's arguments as quosures, but for those in `except`. Beside its own, it takes those in `allowed`.
captured <- function(command, allowed, except = character()) {
  frame <- parent.frame()
  own <- setdiff(names(formals(sys.function(sys.parent()))), c("...", except))
  given <- lapply(rlang::set_names(own), function(name) eval(as.call(list(rlang::enquo, as.name(name))), frame))
  more <- as.list(eval(quote(rlang::enquos(..., .ignore_empty = "all")), frame))
  if (!all(nzchar(rlang::names2(more)))) {
    fail("settings", command, "() has an argument without a name; name it, as in `treatment = arm`")
  }
  for (name in setdiff(names(more), c(allowed, running_names))) {
    if (name %in% keyword_names()) {
      fail("settings", "`", name, "` has no meaning for ", command, "()")
    }
    fail("settings", command, "() has no argument `", name, "`", suggestion(name, c(own, allowed, running_names)))
  }
  if (anyDuplicated(names(more))) {
    fail("settings", "`", names(more)[anyDuplicated(names(more))], "` is given twice")
  }
  Filter(function(quosure) !rlang::quo_is_missing(quosure) && !rlang::quo_is_null(quosure), c(given, more))
}

# A generic passes any argument on to its method, which must not drop one in silence.
check_unused <- function(generic, ..., remedy = NULL) {
  if (...length() > 0) {
    name <- c(...names(), "")[1]
    what <- if (nzchar(name)) paste0("`", name, "`") else "a further argument"
    fail("settings", what, " has no meaning for ", generic, "() of this result", if (!is.null(remedy)) "; ", remedy)
  }
}

# Draws the seed from R's generator unless one is given, so that set.seed() fixes the result.
seeded <- function(settings) {
  settings[["seed"]] <- settings[["seed"]] %||% sample.int(.Machine$integer.max, 1)
  settings
}

# The call as a page shows it: with its seed, and without any data that do.call() has put in it.
call_text <- function(call, settings) {
  if (is.function(call[[1]])) call[[1]] <- quote(...)
  is_large <- vapply(as.list(call), function(part) !is.language(part) && utils::object.size(part) > 2000, NA)
  call[is_large] <- list(quote(...))
  if (!is.null(settings[["seed"]])) call$seed <- settings[["seed"]]
  enc2utf8(paste(trimws(deparse(call, width.cutoff = 500, control = "niceNames")), collapse = " "))
}

# The fewest digits that give each number back.
number_text <- function(numbers) {
  vapply(as.numeric(numbers), function(number) {
    texts <- sprintf("%.*g", 15:17, number)
    texts[match(number, as.numeric(texts))]
  }, "")
}

word_text <- function(value) {
  if (is.numeric(value)) {
    number_text(value)
  } else if (is.logical(value)) {
    tolower(value)
  } else if (inherits(value, "POSIXct")) {
    format(value, "%Y-%m-%d %H:%M:%S", tz = "UTC")
  } else {
    enc2utf8(as.character(value))
  }
}

json_item <- function(value) {
  if (is.logical(value)) {
    value
  } else if (is.numeric(value) && is.finite(value)) {
    structure(number_text(value), class = "json")
  } else {
    word_text(value)
  }
}

json_value <- function(name, value, is_list) {
  if (!is.atomic(value) || is_duration(value)) {
    fail("settings", "`", name, "` cannot be of the class ", class(value)[1])
  }
  if (anyNA(value)) fail("settings", "`", name, "` has a missing value")
  if (name == "event") value <- paste(word_text(value), collapse = ",")
  if (name == "accept") value <- trimws(unlist(strsplit(as.character(value), ",", fixed = TRUE)))
  items <- lapply(seq_along(value), function(k) json_item(value[k]))
  if (is_list || length(items) != 1) items else items[[1]]
}

list_names <- function() {
  names_of_kind("columns", "labels", "choices")
}

keywords_json <- function(keywords) {
  values <- Map(json_value, names(keywords), keywords, names(keywords) %in% list_names())
  jsonlite::toJSON(rlang::set_names(values, rlang::names2(keywords)), auto_unbox = TRUE, json_verbatim = TRUE)
}

checked_flag <- function(name, value) {
  if (!rlang::is_bool(value)) fail("settings", "`", name, "` must be TRUE or FALSE")
  value
}

checked_running <- function(settings) {
  threads <- settings[["threads"]]
  if (!is.null(threads) && !(is.numeric(threads) && isTRUE(threads %in% 1:1024))) {
    fail("settings", "`threads` must be a whole number from 1 to 1024")
  }
  quiet <- checked_flag("quiet", settings[["quiet"]] %||% FALSE)
  verbose <- checked_flag("verbose", settings[["verbose"]] %||% FALSE)
  if (quiet && verbose) fail("settings", "`quiet` and `verbose` are both given; give one")
  progress <- settings[["progress"]] %||% (interactive() && !quiet)
  if (!is.function(progress)) checked_flag("progress", progress)
  list(threads = threads %||% 0, progress = progress, verbose = verbose)
}

checked_path <- function(name, path) {
  if (!is_string(path) || !nzchar(path)) fail("settings", "`", name, "` must be a file's path")
  if (!dir.exists(dirname(path))) fail("file", "the folder of '", path, "' does not exist")
  enc2utf8(path.expand(as.vector(path)))
}

# Refuses now what would fail only after all the work.
checked_files <- function(settings, inputs) {
  given <- intersect(names_of_kind("file"), names(settings))
  files <- Map(checked_path, given, settings[given])
  paths <- as.character(c(inputs, files))
  paths <- normalizePath(file.path(normalizePath(dirname(paths), mustWork = FALSE), basename(paths)), mustWork = FALSE)
  clashes <- given[utils::tail(duplicated(paths), length(given))]
  if (length(clashes) > 0) {
    fail("settings", "`", clashes[1], "` names the same file as an input or another output")
  }
  files
}
