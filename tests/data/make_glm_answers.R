# Writes glm_answers.json: R's fits of the bundled Titanic table. Run from the repository's root,
# in the C locale, with jsonlite, logistf and brglm2 installed:
#   LC_ALL=C Rscript tests/data/make_glm_answers.R
d <- read.csv("python/lambdapath/datasets/titanic.csv", na.strings = "")
d$Year <- 1990 + d$PassengerId %% 31
d$Share <- d$SibSp / (d$SibSp + d$Parch + 1)
d$Size <- d$SibSp + d$Parch + 1
d$Fraction <- (d$PassengerId %% 7) / 4
d$Child <- d$Age < 16
d$`Fare paid` <- d$Fare
rows <- c(1:6, 62, 631)
tight <- list(epsilon = 1e-13, maxit = 100)

case <- function(formula, family = "binomial", weights = NULL, profile = FALSE) {
  arguments <- list(as.formula(formula), family, d, weights = if (!is.null(weights)) d[[weights]])
  aliased <- is.na(coef(do.call(glm, arguments)))
  fit <- do.call(glm, c(arguments, if (!any(aliased)) list(control = tight)))
  # R takes standard errors from its last step's starting point, so take one more step.
  fit <- do.call(glm, c(arguments, list(start = replace(coef(fit), aliased, 0))))
  table <- anova(fit, test = if (family == "gaussian") "F" else "Chisq")
  # Predict all rows, as R recomputes mean(), cut() and the like on the new data.
  # R refuses standard errors of predictions from Year^3, as too ill-conditioned.
  predicted <- predict(fit, d, type = "response", se.fit = !grepl("Year^3", formula, fixed = TRUE))
  if (!is.list(predicted)) predicted <- list(fit = predicted)
  answer <- list(
    formula = formula, family = family, weights = weights, names = I(names(coef(fit))),
    coefficients = I(unname(coef(fit))), std_errors = I(unname(sqrt(diag(vcov(fit))))),
    p_values = I(unname(coef(summary(fit))[, 4])), deviance = fit$deviance,
    null_deviance = fit$null.deviance, aic = fit$aic, df_residual = fit$df.residual,
    anova_terms = I(rownames(table)), anova_deviance = I(table[["Resid. Dev"]]),
    anova_p = I(table[[ncol(table)]]), response = unname(predicted$fit[rows]),
    response_se = unname(predicted$se.fit[rows]), pearson = unname(residuals(fit, "pearson")[1:3])
  )
  if (profile) answer$confint <- unname(matrix(confint(fit), ncol = 2))
  answer
}

binomial_formulas <- c(
  "Survived ~ 1", "Survived ~ Age - 1", "Survived ~ 1 + offset(log(Fare + 1) / 2)",
  "Survived ~ -1 + Age + Sex + Embarked", "Survived ~ 0 + Age:Sex + Embarked",
  "Survived ~ Sex:Embarked", "Survived ~ Age:Sex + Sex + Age", "Survived ~ Sex/Age",
  "Survived ~ Sex + Age %in% Sex", "Survived ~ (Sex + Embarked)/Fare",
  "Survived ~ (Sex + Age + factor(Pclass) + Fare)^2", "Survived ~ Sex * Age * Pclass - Sex:Age",
  "Survived ~ (Sex + Embarked) * (Age + SibSp)", "Survived ~ Fare:Age + Sex:Age + Sex:Fare:Age",
  "Survived ~ Sex:Fare + Embarked:Fare", "Survived ~ Sex + Sex + Age^2",
  "Survived ~ .", "Survived ~ . - PassengerId - Child - Size - `Fare paid`",
  "Survived ~ `Fare paid` + log(`Fare paid`+1):Sex",
  "Survived ~ as.character(Pclass) + sqrt(Fare)+I(Age^2/100)+I( SibSp*Parch )",
  "Survived ~ Child * Sex", "Survived ~ 0 + Child + Sex", "Survived ~ Sex + (SibSp > 0)",
  "Survived ~ I(Age>30) + I(Sex=='male' & Pclass!=3) + I(!(Parch>0) | Fare>=1e2)",
  "Survived ~ I(-Age^2*1e-4) + I(2^-Pclass) + I(PassengerId%%2) + I(Fare%/%50) + I(Fare**0.5)",
  "Survived ~ is.na(Age) + ifelse(is.na(Age), 28, Age) + ifelse(Fare > 30, 'dear', 'cheap')",
  "Survived ~ I(Embarked %in% c('C', 'Q')) + I(Pclass %in% 1:2)",
  "Survived ~ log(Age, base = 2) + log1p(Fare) + exp(-SibSp) + abs(Age - 30) + pmin(Parch, 2)",
  "Survived ~ scale(Age) + scale(Fare) + scale(SibSp, center = FALSE)",
  "Survived ~ I((Fare - mean(Fare)) / sd(Fare)) + I(Age > median(Age, na.rm = TRUE))",
  "Survived ~ poly(Fare, 3) + poly(Pclass, 2):Sex", "Survived ~ poly(Age, 2, raw = TRUE) + poly(Fare, 1)",
  "Survived ~ cut(Age, c(0, 15, 45.5, Inf)) + cut(Fare, 2) + cut(SibSp, c(-Inf, 1, Inf))",
  "Survived ~ cut(Age, seq(0, 80, by = 20), right = FALSE, include.lowest = TRUE)",
  "Survived ~ cut(Fare, breaks = c(-Inf, 10, 100), labels = c('low', 'high'))",
  "Survived ~ relevel(factor(Pclass), ref = '3') + relevel(as.factor(Sex), 2)",
  "Survived ~ factor(Embarked, levels = c('S', 'C')) + factor(Pclass, labels = c('a', 'b', 'c'))",
  "Survived ~ ordered(Pclass) * Sex + ordered(pmin(SibSp, 4))",
  "Survived ~ as.numeric(factor(Embarked)) + as.integer(Sex == 'male') + round(Age / 10)",
  "Survived ~ factor(Pclass) + Pclass + I(Age * 0) + I(Fare^0) + Age",
  "Survived ~ Year + I(Year^2) + I(Year^3) + Sex",
  "factor(Sex) ~ Age + Survived", "Fare > 20 ~ Age + Sex", "I(Embarked == 'C') ~ Fare",
  "cbind(SibSp, Parch) ~ Sex + Age", "cbind(Survived, 1 - Survived) ~ Sex"
)
cases <- suppressMessages(suppressWarnings(c(lapply(binomial_formulas, case), list(
  case("Survived ~ Sex + Age", weights = "Fraction", profile = TRUE),
  case("Share ~ Sex + Pclass", weights = "Size", profile = TRUE),
  case("cbind(SibSp, Parch + 1) ~ Sex + Age", weights = "Pclass"),
  case("SibSp ~ Sex + Age + Embarked", "poisson", profile = TRUE),
  case("Parch ~ 0 + Sex + Age + offset(log(Size))", "poisson", weights = "Pclass", profile = TRUE),
  case("Parch ~ Sex * Child + offset(log(Size)) + offset(Pclass / 10)", "poisson"),
  case("log(Fare + 1) ~ Sex * Age + factor(Pclass)", "gaussian", profile = TRUE),
  case("Age ~ 0 + Fare + SibSp + offset(Parch)", "gaussian", weights = "Pclass"),
  case("Fare ~ Year + I(Year^2) + I(Year^3) + I(2 * Year - 1)", "gaussian")
))))

firth_case <- function(formula, family = "binomial", weights = NULL, profile = FALSE) {
  fit <- do.call(glm, list(
    as.formula(formula), family, d, weights = if (!is.null(weights)) d[[weights]],
    method = brglm2::brglmFit, type = "AS_mean", epsilon = 1e-10, maxit = 5000, slowit = 0.5
  ))
  answer <- list(
    formula = formula, family = family, weights = weights, coefficients = I(unname(coef(fit))),
    std_errors = I(unname(sqrt(diag(vcov(fit))))), deviance = fit$deviance
  )
  if (profile) {
    other <- logistf::logistf(as.formula(formula), d,
      control = logistf::logistf.control(maxit = 1000, xconv = 1e-10, gconv = 1e-10),
      plcontrol = logistf::logistpl.control(maxit = 5000, xconv = 1e-9, lconv = 1e-9)
    )
    answer$confint <- unname(cbind(other$ci.lower, other$ci.upper))
    answer$last_p_value <- unname(tail(other$prob, 1))
  }
  answer
}
firth <- list(
  firth_case("Survived ~ factor(SibSp) + Sex + Age", profile = TRUE),
  firth_case("I(Pclass > 1) ~ Pclass + Sex"),
  firth_case("Survived ~ 0 + Sex + Age + offset(Fare / 100)", weights = "Pclass"),
  firth_case("cbind(SibSp, Parch + 1) ~ Sex + Age"),
  firth_case("Survived ~ factor(SibSp) + Sex", "poisson")
)

as_lines <- function(answers) paste(sapply(answers, function(answer) jsonlite::toJSON(
  answer, auto_unbox = TRUE, digits = I(11), na = "null", null = "null"
)), collapse = ",\n")
writeLines(
  sprintf('{"made_with": "%s", "rows": [%s],\n"cases": [\n%s],\n"firth": [\n%s]}', R.version.string,
          toString(rows - 1), as_lines(cases), as_lines(firth)),
  "tests/data/glm_answers.json"
)
