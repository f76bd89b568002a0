"""What is compared with what. A suite is a list of tables, and a table names the cases it needs."""

from dataclasses import dataclass, replace

from bench.harness import Case
from bench.workloads import FAMILIES, LARGE_FAMILIES, PATHS, VARIED


@dataclass(frozen=True)
class Table:
    """A row for each workload. Its ratio is the least time of the later columns over the first."""

    title: str
    workloads: list[str]
    columns: dict[str, Case]
    ratio: str = "Speed-up"
    details: tuple[str, ...] = ()  # Fields of the records to show as well.
    note: str = ""

    def row(self, workload):
        return [case.on(workload) for case in self.columns.values()]

    def only(self, workloads):
        return replace(self, workloads=[name for name in self.workloads if name in workloads])


def versus(*peers, **settings):
    return {solver: Case(solver, **settings) for solver in ("lambdapath", *peers)}


PATH_SOLVERS = versus("glmnet", "adelie", "glmnet-rs", "pybiglasso")
PATH_DETAILS = ("kkt", "points", "extra_bytes", "work")
CV_WORKLOADS = ["small", "tall", "square", "correlated", "wide", "text", "spam", "prostate_singh"]
SPARSE = ["text", "imdb_bow"]
DENSE = [name for name in PATHS if name not in SPARSE]
TINY = ["small", "prostate_singh"]
MODELS = {
    "Poisson": "poisson",
    "Multinomial": "multinomial",
    "Grouped multinomial": "grouped",
    "Relaxed lasso": "relaxed",
}

PATH_TABLE = Table("Paths", list(PATHS), PATH_SOLVERS, details=PATH_DETAILS)
CV_TABLE = Table(
    "Ten-fold CV by deviance",
    CV_WORKLOADS,
    versus("glmnet", task="cv"),
    details=("lambda_min", "extra_bytes", "work"),
    note="Each solver draws its own folds.",
)


def _threads(title, workloads, task):
    columns = {"Two threads": Case(task=task, threads=2), "One thread": Case(task=task)}
    return Table(f"{title} on two threads", workloads, columns)


def _layout(title, workloads, layout, base="Column-major", details=("kkt",)):
    columns = {base: Case(), title: Case(layout=layout)}
    return Table(f"{title} input", workloads, columns, "Cost", details)


def _model(title, model, task):
    workloads = [name for name in FAMILIES if name.startswith(model)]
    details = ("kkt", "points") if task == "path" else ()
    return Table(title, workloads, versus("glmnet", task=task, limit=20), details=details)


def _estimator(title, workloads, task):
    columns = {"Function": Case(task=task), title: Case("lambdapath.sklearn", task)}
    return Table(f"{title} against the function", workloads, columns, "Cost")


SUITES = {
    "paths": [
        PATH_TABLE,
        Table(
            "Paths at equal accuracy",
            list(PATHS),
            {
                "lambdapath": Case(),
                "glmnet, tightened": Case("glmnet", "tight-path", limit=5),
            },
            details=("kkt", "points"),
            note="glmnet's `thresh` is lowered by the square of its default path's excess over "
            "a residual of 0.001. It is stopped after 5 s or three times its default time, "
            "whichever is longer. Where its residual is still larger, the ratio is too low.",
        ),
    ],
    "cv": [CV_TABLE],
    "auc": [
        Table(
            "Ten-fold CV by AUC", CV_WORKLOADS, versus("glmnet", task="cv-auc"), note=CV_TABLE.note
        )
    ],
    "measures": [
        Table(
            "Ten-fold CV by every measure at once",
            CV_WORKLOADS,
            {"lambdapath": Case(task="cv-all"), "glmnet": Case("glmnet", "cv")},
            note="glmnet takes only the deviance. Any one measure costs lambdapath less than all.",
        )
    ],
    "memory": [
        Table(title, ["tall", "big-wide"], versus(task=task), details=("extra_bytes",))
        for title, task in [("Memory of a path", "path"), ("Memory of ten-fold CV", "cv")]
    ],
    "threads": [_threads("Paths", list(PATHS), "path"), _threads("CV", CV_WORKLOADS, "cv")],
    "layouts": [
        _layout("Row-major", DENSE, "row-major"),
        _layout("Row-major float32", DENSE, "float32"),
        _layout("CSR", SPARSE, "csr", base="CSC"),
    ],
    "avx2": [
        Table(
            "Paths on the AVX2 engine",
            list(PATHS),
            PATH_SOLVERS | {"lambdapath": Case(isa="avx2")},
            details=("kkt",),
            note="Only lambdapath is held to AVX2.",
        )
    ],
    "varied": [
        Table(
            "Paths on other data and options",
            list(VARIED),
            PATH_SOLVERS,
            details=PATH_DETAILS,
            note="On `tight`, lambdapath has `tol=1e-7` and the peers keep their defaults.",
        )
    ],
    "cold": [
        Table(
            "One lambda against LogisticRegression",
            ["medium", "correlated", "spam", "prostate_singh", "imdb_bow"],
            versus("liblinear", "saga", task="cold", limit=5),
            details=("kkt",),
            note="Lambda is 2% of the largest. scikit-learn is given scaled x. liblinear "
            "penalises the intercept, which its residual shows.",
        )
    ],
    "scaling": [
        Table(
            "Ten times the rows or columns",
            ["rows", "columns"],
            {"Base": Case(), "Ten times": Case(workload="{}-x10")},
            "Cost",
            ("kkt", "points"),
        )
    ],
    "calls": [
        *(
            Table(title, ["medium", "wide"], versus("glmnet", task=task))
            for title, task in [
                ("Predicting all rows at every lambda", "predict"),
                ("Predicting one row at one lambda", "predict-row"),
                ("Coefficients at one lambda", "coef"),
            ]
        ),
        Table(
            "Starting Python and importing",
            ["small"],
            {"scipy.sparse": Case("scipy", "import"), "lambdapath": Case(task="import")},
            "Cost",
        ),
    ],
    "cpp": [
        Table(
            "Python against the C++ interface",
            [*TINY, "tall", "wide"],
            {"C++": Case("lambdapath C++"), "Python": Case()},
            "Cost",
            ("points",),
        )
    ],
    "families": [
        _model(f"{title} {what}", model, task)
        for title, model in MODELS.items()
        for what, task in [("paths", "path"), ("ten-fold CV", "cv")]
    ],
    "large-families": [
        Table(
            f"{model.capitalize()} paths, large",
            [name for name in LARGE_FAMILIES if model in name],
            versus("glmnet", limit=60),
            details=("kkt", "points"),
        )
        for model in ("poisson", "multinomial")
    ],
    "assess": [
        Table(
            "assess against scikit-learn's metrics",
            ["million"],
            versus("scikit-learn", task="assess"),
            details=("auc",),
        )
    ],
    "glm": [
        Table(
            "glm on 1,000,000 x 50",
            ["million"],
            versus("statsmodels", "R glm", task="glm"),
            details=("deviance", "extra_bytes"),
            note="lambdapath and R start from a formula and a frame, statsmodels from arrays.",
        )
    ],
    "frames": [
        _layout(library, ["tall", "wide"], library, "Array", ("extra_bytes",))
        for library in ("pandas", "polars")
    ],
    "sklearn": [
        _estimator("GlmnetClassifier", ["tall", "square", "wide"], "cold"),
        _estimator("GlmnetClassifierCV", ["medium", "square", "wide"], "grid-cv"),
        Table(
            "GlmnetClassifierCV against LogisticRegressionCV",
            ["medium"],
            {
                solver: Case(solver, "grid-cv", limit=30)
                for solver in ("lambdapath.sklearn", "liblinear", "saga")
            },
            details=("lambda_min",),
            note="The same scaled x, five folds and 50 lambdas, with an L1 penalty.",
        ),
    ],
    "dask": [
        Table(
            "Dask against memory, on two cores",
            ["two-million"],
            {"In memory": Case(threads=2), "Dask": Case(layout="dask", threads=2)},
            "Cost",
            ("kkt", "points", "rounds"),
            note="Two worker processes of one thread each already hold the rows.",
        ),
        Table(
            "Passes over Dask chunks",
            ["tall"],
            {
                "Path": Case(layout="dask", threads=2),
                "CV": Case(task="cv", layout="dask", threads=2),
            },
            "Cost",
            ("rounds",),
        ),
        Table(
            "One lambda against dask-glm",
            ["two-million"],
            versus(
                "dask-glm admm",
                "dask-glm proximal_grad",
                task="cold",
                layout="dask",
                threads=2,
                limit=45,
            ),
            details=("kkt",),
            note="dask-glm is given scaled x with a column of ones, which it penalises.",
        ),
    ],
    "mapped": [
        Table(
            title,
            ["four-gigabytes"],
            versus(*peers, task=task, layout="mapped"),
            details=("kkt", "points", "anonymous_bytes"),
            note="The file is 2,000 x 250,000 float64, and is in the page cache.",
        )
        for title, task, peers in [
            ("A path on a memory-mapped file", "path", ["pybiglasso"]),
            ("Ten-fold CV on a memory-mapped file", "cv", []),
        ]
    ],
}
