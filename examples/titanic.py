"""Who survived the Titanic: a lasso path, ten-fold cross-validation, predictions and a report.

Run it with `make demo`. The plots are saved in build/demo, or in the folder given as an argument.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import lambdapath as lp
from lambdapath.datasets import load_titanic

FORMULA = "Survived ~ Sex * factor(Pclass) + Age + SibSp + Parch + log(Fare + 1) + Embarked"
NEW_PASSENGERS = {
    "Sex": ["female", "male", "male"],
    "Pclass": [1, 1, 3],
    "Age": [30, 30, 30],
    "SibSp": [0, 0, 0],
    "Parch": [0, 0, 0],
    "Fare": [80, 80, 8],
    "Embarked": ["C", "C", "S"],
}


def show(title, body):
    print(f"\n{title}\n{'=' * len(title)}\n{body}")


def describe_new_passengers(cv):
    risks = cv.predict(NEW_PASSENGERS, type="response")
    classes = cv.predict(NEW_PASSENGERS, type="class")
    rows = zip(NEW_PASSENGERS["Sex"], NEW_PASSENGERS["Pclass"], risks, classes, strict=True)
    return "\n".join(
        f"{sex:<6} in class {ticket}: P(Survived) = {risk:.3f}, predicted {label}"
        for sex, ticket, risk, label in rows
    )


def save_plots(plots, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, result in plots.items():
        figure = Figure(figsize=(7.5, 4.8), layout="constrained")
        result.plot(figure.subplots())
        figure.savefig(folder / f"{name}.png", dpi=120)
    return "\n".join(str(folder / f"{name}.png") for name in plots)


def main(folder):
    passengers = load_titanic()
    is_test = passengers["PassengerId"] % 4 == 0
    train = {name: column[~is_test] for name, column in passengers.items()}
    test = {name: column[is_test] for name, column in passengers.items()}
    print(f"{FORMULA}\nTraining on {(~is_test).sum()} passengers, testing on {is_test.sum()}.")

    cv = lp.cv_glmnet(FORMULA, train, family="binomial", measure=["deviance", "auc", "class"])
    show("The lasso path", cv.fit)
    show("Ten-fold cross-validation", cv)
    show("The chosen model, at lambda_1se", cv.coef_table())
    show("Three new passengers, aged 30 and travelling alone", describe_new_passengers(cv))

    survived, probability = test["Survived"], cv.predict(test, type="response")
    show("Report on the test passengers", lp.assess(survived, probability))
    plots = {
        "path": cv.fit,
        "cv": cv,
        "roc": lp.roc(survived, probability),
        "precision-recall": lp.precision_recall(survived, probability),
        "calibration": lp.calibration(survived, probability, n_bins=6),
    }
    show("Plots", save_plots(plots, folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/demo"))
    main(parser.parse_args().folder)
