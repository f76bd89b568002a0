# Time one job in R: `Rscript worker.R FOLDER`. The files and the rule for repeats are worker.py's.

setwd(commandArgs(trailingOnly = TRUE)[1])
for (package in c("glmnet", "jsonlite")) {
  if (!requireNamespace(package, quietly = TRUE)) {
    writeLines(sprintf('{"skipped": "the R package %s is not installed"}', package), "answer.json")
    quit()
  }
}

read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)
read_integers <- function(name) readBin(name, "integer", file.size(name) / 4)

job <- jsonlite::read_json("job.json", simplifyVector = TRUE)
y <- read_doubles("y")
if (file.exists("x")) {
  x <- read_doubles("x")
  dim(x) <- job$shape
} else {
  x <- Matrix::sparseMatrix(
    i = read_integers("rows"), p = read_integers("starts"), x = read_doubles("values"),
    dims = job$shape, index1 = FALSE
  )
}
options <- job$options[names(job$options) != "tol"]
names(options) <- gsub("_", ".", names(options))

# x and y go in by name: glmnet keeps its call, and evaluates it again for relaxed fits.
fit_with <- function(name, ...) {
  do.call(name, c(list(quote(x), quote(y)), options, list(...)), envir = globalenv())
}

path_call <- function(...) function() fit_with("glmnet", ...)
cv_call <- function(measure) function() fit_with("cv.glmnet", type.measure = measure)
fitted_call <- function(use) {
  fit <- fit_with("glmnet")
  s <- mean(fit$lambda[length(fit$lambda) %/% 2 + 0:1])
  function() use(fit, s)
}

suppressPackageStartupMessages(library(glmnet))
set.seed(0)
timed_call <- switch(job$task,
  "path" = path_call(),
  "tight-path" = {
    glmnet.control(thresh = job$thresh, maxit = 1e8)
    path_call()
  },
  "cv" = cv_call("deviance"),
  "cv-auc" = cv_call("auc"),
  "coef" = fitted_call(function(fit, s) coef(fit, s = s)),
  "predict" = fitted_call(function(fit, s) predict(fit, x, type = "response")),
  "predict-row" = {
    row <- x[1, , drop = FALSE]
    fitted_call(function(fit, s) predict(fit, row, s = s, type = "response"))
  },
  "glm" = {
    frame <- data.frame(x, y = y)
    function() glm(y ~ ., binomial, frame)
  }
)

describe <- function(result) {
  if (inherits(result, "glm")) return(list(deviance = deviance(result)))
  if (inherits(result, "cv.glmnet")) return(list(lambda_min = result$lambda.min))
  if (!inherits(result, "glmnet")) return(list())
  triplets <- function(beta) {
    beta <- as(beta, "TsparseMatrix")
    list(values = I(beta@x), rows = I(beta@i), points = I(beta@j))
  }
  beta <- if (is.list(result$beta)) unname(result$beta) else list(result$beta)
  list(lambdas = I(result$lambda), intercepts = unname(result$a0), beta = lapply(beta, triplets))
}

on_linux <- file.exists("/proc/self/clear_refs")
peak_bytes <- function() {
  if (!on_linux) return(NA)
  1024 * as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)))
}
timed <- function() {
  start <- Sys.time()
  result <<- timed_call()
  as.numeric(Sys.time() - start, units = "secs")
}
run_again <- function(times) {
  if (length(times) == 1) return(times < 2)
  sum(times) + min(times) < 1 && (length(times) < 10 || sum(times) < 0.1)
}

invisible(gc())
if (on_linux) cat("5", file = "/proc/self/clear_refs")
before <- peak_bytes()
invisible(file.create("timing"))
times <- timed()
extra_bytes <- peak_bytes() - before
while (run_again(times)) times <- c(times, timed())
unlink("timing")

record <- list(
  seconds = min(times), runs = length(times), extra_bytes = extra_bytes,
  version = sprintf("glmnet %s (R %s)", packageVersion("glmnet"), getRversion())
)
jsonlite::write_json(
  c(record, describe(result)), "answer.json", auto_unbox = TRUE, digits = I(17), na = "null"
)
