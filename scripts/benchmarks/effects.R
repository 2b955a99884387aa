# Effects from R bnlearn's tabu and bn.fit: Rscript effects.R DIRECTORY
# DIRECTORY holds train.csv and questions.csv. The effects are written to effects.txt there.
suppressMessages(library(bnlearn))
directory <- commandArgs(trailingOnly = TRUE)[1]
train <- read.csv(file.path(directory, "train.csv"), stringsAsFactors = TRUE)
questions <- read.csv(file.path(directory, "questions.csv"))
fitted <- bn.fit(tabu(train), train, replace.unidentifiable = TRUE)

simulate_mean <- function(treatment, value, outcome) {
  set.seed(1)
  rows <- rbn(mutilated(fitted, setNames(list(value), treatment)), 20000)
  mean(rows[[outcome]], na.rm = TRUE)
}

estimate_effect <- function(treatment, outcome) {
  if (!path.exists(fitted, treatment, outcome)) return(0)
  values <- if (is.factor(train[[treatment]])) c("a", "b") else c(0, 1)
  simulate_mean(treatment, values[2], outcome) - simulate_mean(treatment, values[1], outcome)
}

effects <- mapply(estimate_effect, questions$treatment, questions$outcome)
writeLines(format(effects, digits = 15), file.path(directory, "effects.txt"))
