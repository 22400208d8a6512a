# Data frames to the vectors that the native half takes, and its tables back to data frames.

# A named list of vectors. A matrix or a nested frame gives one for each of its columns, such as `x[1]`.
flattened <- function(name, value) {
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (inherits(value, "Surv") || length(dim(value)) > 2) value <- vector("list", NROW(value))
  if (length(dim(value)) < 2) {
    return(rlang::set_names(list(value), name))
  }
  parts <- if (is.data.frame(value)) as.list(value) else lapply(seq_len(ncol(value)), function(j) unclass(value)[, j])
  labels <- colnames(value)
  if (is.null(labels) || anyDuplicated(labels)) labels <- seq_along(parts)
  flattened_all(rlang::set_names(parts, if (length(parts) == 1) name else sprintf("%s[%s]", name, labels)))
}

flattened_all <- function(columns) {
  as.list(unlist(unname(Map(flattened, rlang::names2(columns), columns)), recursive = FALSE))
}

# `[` that keeps labels and the like, even if the package of the class is not loaded.
taken <- function(column, rows) {
  kept <- attributes(column)
  kept[c("names", "dim", "dimnames", "tsp")] <- NULL
  if (inherits(column, "ts")) kept$class <- NULL
  `attributes<-`(.subset(column, rows), kept)
}

checked_text <- function(text, name) {
  text <- enc2utf8(as.character(text))
  if (!all(validUTF8(text))) {
    fail("data", "column '", name, "' has text in an unknown encoding; convert it with iconv()")
  }
  text
}

# haven's columns. Values that SPSS declares missing become gaps.
native_labelled <- function(column, name) {
  values <- as.vector(unclass(column))
  range <- attr(column, "na_range")
  values[values %in% attr(column, "na_values")] <- NA
  if (!is.null(range)) values[which(values >= range[1] & values <= range[2])] <- NA
  labels <- attr(column, "labels", exact = TRUE)
  if (is.character(values)) {
    named <- as.character(names(labels))[match(values, labels)]
    return(checked_text(ifelse(is.na(named), values, named), name))
  }
  codes <- suppressWarnings(as.integer(labels))
  whole <- which(codes == labels)
  if (length(whole) > 0) {
    attr(values, "labels") <- rlang::set_names(codes[whole], checked_text(names(labels)[whole], name))
  }
  values
}

native_column <- function(column, name) {
  if (is.factor(column)) {
    structure(as.integer(column), levels = checked_text(levels(column), name), class = class(column))
  } else if (inherits(column, "haven_labelled")) {
    native_labelled(column, name)
  } else if (inherits(column, c("Date", "POSIXct"))) {
    structure(as.double(unclass(column)), class = class(column))
  } else if (inherits(column, "difftime")) {
    # In seconds, as in a Parquet file. The units of a difftime are picked by its values, so new rows may have others.
    as.double(column, units = "secs")
  } else if (is.character(column)) {
    checked_text(unclass(column), name)
  } else if (inherits(column, "integer64")) {
    column
  } else if (is.atomic(column)) {
    as.vector(unclass(column))
  } else {
    list()
  }
}

native_table <- function(table) {
  columns <- table$columns
  if (is.character(columns)) {
    return(columns)
  }
  names <- checked_text(rlang::names2(columns), "names")
  structure(rlang::set_names(Map(native_column, columns, names), names), rows = as.integer(table$count))
}

restored <- function(column, table, rows) {
  if (!is.null(column$position)) {
    taken(table$columns[[column$position]], rows)
  } else if (!is.null(column$codes)) {
    column$texts[column$codes]
  } else if (!is.null(column$days)) {
    .Date(as.double(column$days))
  } else {
    column$values
  }
}

# Each of `count` rows once, or once for each treated arm.
source_rows <- function(count, result_rows) {
  rep(seq_len(count), each = result_rows %/% max(count, 1))
}

# A native table as a frame of the kind that went in. With `table`, it has results for the rows of that.
result_frame <- function(columns, table = NULL, like = table$data) {
  made <- Find(function(column) is.null(column$position), columns)
  count <- length(made[[1]])
  rows <- if (is.list(table$columns)) source_rows(table$count, count)
  frame <- lapply(columns, restored, table, rows)
  if (!is.null(table$chosen) && is.null(columns[[1]]$position)) frame[[1]] <- table$chosen[rows]
  frame <- structure(frame, class = "data.frame", row.names = .set_row_names(count))
  if (tibble::is_tibble(like)) {
    return(tibble::new_tibble(frame, nrow = count))
  }
  is_named <- is.data.frame(table$data) && (.row_names_info(table$data) > 0 || !is.null(table$chosen))
  if (is_named && count == table$count) {
    row.names(frame) <- attr(table$data, "row.names")[table$chosen %||% rows]
  }
  frame
}
