"""Real tables as they come: how few rows are set aside, and how well an SVM learns from the picks.

python -m benchmarks.selection_tables --data FOLDER

FOLDER/tables holds the files below. The targets are under 1% of rows set aside, and at most a tenth
of any class, or two of its rows.
"""

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks import harness
from benchmarks.selection_peers import fasterpam, ours, random_rows
from mossart_opt import MoSSaRT
from mossart_opt.files import read_data

#: Each table's column of classes.
TUNED_ON = {
    "adult.csv": "14",
    "thyroid.csv": "5",
    "midwest.csv": "state",
    "msleep.csv": "vore",
    "tips.csv": "smoker",
    "mpg.csv": "origin",
    "cars.json": "Origin",
    "wine": None,
}
HELD_OUT = {
    "credit.csv": "Status",
    "mushrooms.csv": "type",
    "heart_scale": "label",
    "penguins.csv": "species",
    "breast_cancer": None,
    "iris": None,
}


def load(name, folder):
    """Return the features as a frame, without ids and free text, and the classes."""
    if (target := (TUNED_ON | HELD_OUT)[name]) is None:
        frame, labels = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        return frame, labels.to_numpy()
    data = read_data(folder / "tables" / name, ignore=[target], mixed=True)
    frame = pd.DataFrame(data.samples, columns=data.columns)
    for column in data.roles:
        if column.role == "category":
            frame[column.name] = data.others[column.name]
    return frame, data.others[target].astype(str)


def accuracies(frame, labels, seed):
    """Return those of our picks, FasterPAM's and random ones, on the same encoded columns."""
    rows = np.random.default_rng(seed).permutation(len(labels))[:1500]
    train, test = np.split(rows, [2 * len(rows) // 3])
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,
    )
    seen, held = encoder.fit_transform(frame.iloc[train]), encoder.transform(frame.iloc[test])
    k = max(10, len(train) // 20, 2 * len(set(labels)))
    for select, given in (ours, frame.iloc[train]), (fasterpam, seen), (random_rows, seen):
        picks = select(given, k, seed)
        if len(set(taught := labels[train][picks])) == 1:
            yield np.mean(labels[test] == taught[0])
        else:
            yield SVC(C=10).fit(seen[picks], taught).score(held, labels[test])


def rows(names, folder, seeds):
    means = []
    for name in names:
        frame, labels = load(name, folder)
        model = MoSSaRT(min(50, len(frame) // 8)).fit(frame)
        lost = np.unique(labels[model.outliers_], return_counts=True)[1].max(initial=0)
        means.append(np.mean([[*accuracies(frame, labels, seed)] for seed in seeds], axis=0))
        shown = (f"{mean:.3f}" for mean in means[-1])
        yield (
            name,
            len(frame),
            len(model.outliers_),
            int(lost),
            f"{model.coverage_.gap:.2%}",
            *shown,
        )
    yield "mean", "", "", "", "", *(f"{mean:.3f}" for mean in np.mean(means, axis=0))


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--tuning", action="store_true", help="leave the held-out tables alone")
    arguments = parser.parse_args()
    halves = {"Tuned on": TUNED_ON} | ({} if arguments.tuning else {"Held out": HELD_OUT})
    header = [
        "table",
        "rows",
        "set aside",
        "most of one class",
        "gap",
        "ours",
        "FasterPAM",
        "random",
    ]
    for title, tables in halves.items():
        names = [name for name, target in tables.items() if arguments.data or target is None]
        seeds = range(2 if arguments.quick else 20)
        harness.table(title, header, rows(names, arguments.data, seeds))


if __name__ == "__main__":
    main()
