"""Pick X and y from named arrays, by their usual names, and put the samples in rows."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stochopt_bench.data import array_files, arrays, weighting
from stochopt_bench.data.array_files import Contents
from stochopt_bench.data.options import ArchiveOptions
from stochopt_bench.data.rows import Request, Rows
from stochopt_bench.errors import InputError

_FEATURES = {"x", "a", "data", "fea", "features", "images", "inputs", "instance"}
_LABELS = {"y", "b", "gnd", "label", "labels", "target", "targets", "classes"}
_SPLITS = {
    "test": r"test(ing)?|tst|t10k|(?<=^[xyab])_?te$",
    "validation": r"valid(ation)?|val(?![a-z])",
    "train": r"train(ing)?|trn|(?<=^[xyab])_?tr$",
}
_LABEL_COLUMNS = {"first": 0, "1": 0, "last": -1, "-1": -1}
_FILLER = r"[-.]idx.*|\.(npy|gz|bz2|xz)|matrix|vector"


class _Name(NamedTuple):
    """What a name says: mnist_X_test.npy is ("features", "test", ("mnist",))."""

    role: str | None
    split: str
    others: tuple[str, ...]


def read(
    path: Path, request: Request, options: ArchiveOptions, with_test: bool
) -> tuple[Rows, Rows | None]:
    """The training rows of an archive, a folder or an npy or idx file, and its own test rows."""
    where, features, target = str(path), options.features, request.target
    if path.is_dir():
        contents = array_files.in_folder(path)
    elif array_files.is_single_array(path):
        features = path.name
        contents = array_files.in_folder(path.parent)
        contents[features] = partial(array_files.single_array, path)
        if target and Path(target).is_absolute():
            contents[target] = partial(array_files.single_array, Path(target))
        elif request.is_test and target not in _LABEL_COLUMNS:
            target = None  # it names the training labels
    elif path.suffix.lower() == ".npz":
        contents = array_files.in_npz(path)
    else:
        contents = array_files.in_mat(path)

    column = _LABEL_COLUMNS.get(target or "") if _lookup(target, contents) is None else None
    if request.is_test and _lookup(target, contents) is None:
        target = None
    features = _given(features, contents, where) or _usual_features(contents, request, where)
    if column is not None:
        if request.weights:
            raise InputError(
                f"{where}: with a column of labels, give `sample_weight` as one weight for each "
                "row, and not by name."
            )
        train = _with_label_column(contents[features](), column, options, where)
        if not with_test or (twin := _test_twin(features, contents)) is None:
            return train, None
        test = _with_label_column(contents[twin](), column, options, f"{where}, test rows")
        if test.X.shape[1] != train.X.shape[1]:
            return train.noting(f"{twin!r} has other columns, so it is not used."), None
        return train, test
    target = _given(target, contents, where) or _usual_labels(features, contents, where)
    # NumPy's users put samples in rows. MATLAB's do either.
    is_matlab = ".mat" in path.name.lower()
    train, samples = _rows(contents[features](), contents[target](), options, is_matlab, where)
    train = train.noting(f"The features are {features!r}, and the targets {Path(target).name!r}.")
    if weights := _given(request.weights, contents, where):
        train = replace(train, weights=weighting.checked(contents[weights](), len(train.y), where))

    test_names = [_test_twin(name, contents) for name in (features, target)]
    if not with_test or test_names[0] is None:
        return train, None
    if test_names[1] is None:
        return train.noting(f"{test_names[0]!r} has no labels, so it is not used."), None
    X, y = (contents[str(name)]() for name in test_names)
    return train, _rows(X, y, replace(options, samples=samples), False, f"{where}, test rows")[0]


def _parsed(name: str) -> _Name:
    text, split = re.sub(_FILLER, "", name.lower()), "train"
    for candidate, pattern in _SPLITS.items():
        text, found = re.subn(pattern, " ", text)
        if found:
            split = candidate
            break
    words = re.findall(r"[^\W\d_]+|\d+", text)
    for role, usual in (("labels", _LABELS), ("features", _FEATURES)):
        if usual.intersection(words):
            return _Name(
                role, split, tuple(word for word in words if word not in _FEATURES | usual)
            )
    return _Name(None, split, tuple(words))


def _lookup(name: str | None, contents: Contents) -> str | None:
    if name is None or name in contents:
        return name
    wanted = Path(name).name.lower()
    return next((each for each in contents if each.lower() in (wanted, f"{wanted}.npy")), None)


def _given(name: str | None, contents: Contents, where: str) -> str | None:
    if name is not None and _lookup(name, contents) is None:
        raise InputError(f"{where} has no array named {name!r}, only {', '.join(contents)}.")
    return _lookup(name, contents)


def _usual_features(contents: Contents, request: Request, where: str) -> str:
    names: list[str] = []
    for split in ("test", "train") if request.is_test else ("train", "test"):
        names = names or [name for name in contents if _parsed(name)[:2] == ("features", split)]
    if len(names) > 1:  # beside A and b, x is the solution
        names = [name for name in names if np.ndim(contents[name]()) > 1]
    names = [name for name in names if name.lower() in ("x", "x_train")] or names
    return _only(names, contents, where, "features", "the option features = 'NAME'")


def _usual_labels(features: str, contents: Contents, where: str) -> str:
    wanted = _parsed(features)._replace(role="labels")
    names = [name for name in contents if _parsed(name) == wanted and name != features]
    if features.lower() in ("x", "x_train"):
        names = [name for name in names if name.lower() in ("y", "y_train")] or names
    way_out = "the target (--target on the command line): an array, or the column first or last"
    return _only(names, contents, where, "labels", way_out)


def _only(names: list[str], contents: Contents, where: str, role: str, way_out: str) -> str:
    if len(names) == 1:
        return names[0]
    doubt = f"could be {' or '.join(names)}" if names else "have none of the usual names"
    raise InputError(
        f"{where}: the {role} {doubt}. It holds {', '.join(contents) or 'nothing'}. "
        f"Name them with {way_out}."
    )


def _test_twin(name: str, contents: Contents) -> str | None:
    wanted = _parsed(Path(name).name)._replace(split="test")
    twins = [each for each in contents if _parsed(each) == wanted and each != Path(name).name]
    return twins[0] if len(twins) == 1 and _parsed(Path(name).name).split == "train" else None


def _rows(X: Any, y: Any, options: ArchiveOptions, is_matlab: bool, where: str) -> tuple[Rows, Any]:
    """The samples as rows, and which way they lay."""
    y = y.toarray() if sparse.issparse(y) else np.atleast_1d(y)
    if not sparse.issparse(X):
        X = np.reshape(X, (-1, 1)) if np.ndim(X) < 2 else X
    if y.ndim == 2 and y.shape[0] == 1 and X.shape[0] > 1:
        y = y[0]
    in_rows, in_columns = X.shape[0] == y.shape[0], X.shape[-1] == y.shape[-1]
    if y.ndim == 2 and not (in_rows or in_columns):  # X and y lie different ways
        y = y.T
        in_rows, in_columns = X.shape[0] == y.shape[0], X.shape[-1] == y.shape[-1]
    if in_rows and in_columns and is_matlab and options.samples is None:
        raise InputError(
            f"{where}: the features have shape {X.shape} and the labels {y.shape}, so the samples "
            "could lie either way. Set the option samples = 'rows' or samples = 'columns'."
        )
    samples = options.samples or ("columns" if in_columns and not in_rows else "rows")
    notes = []
    if samples == "columns":
        X = X.T if X.ndim == 2 else np.moveaxis(X, -1, 0)
        y = np.moveaxis(y, -1, 0) if in_columns else y
        notes.append("The samples lay in columns.")
    if options.one_hot and _is_one_hot(y):
        y = y.argmax(axis=1)
        notes.append("The labels were one-hot, and became class numbers from 0.")
    return replace(arrays.read(X, y, where), notes=tuple(notes)), samples


def _with_label_column(matrix: Any, column: int, options: ArchiveOptions, where: str) -> Rows:
    """The rows of one matrix that holds the labels too, as MATLAB's [X y] does."""
    if np.ndim(matrix) != 2:
        raise InputError(f"{where}: the array has shape {np.shape(matrix)}, so no label column.")
    matrix = matrix.T if options.samples == "columns" else matrix
    matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
    return arrays.read(matrix[:, 1:] if column == 0 else matrix[:, :-1], matrix[:, [column]], where)


def _is_one_hot(y: np.ndarray) -> bool:
    """Whether each row has a single 1, among zeros or among minus ones."""
    if y.ndim != 2 or y.shape[1] < 2 or y.dtype.kind not in "biuf":
        return False
    return bool(((y == 1).sum(axis=1) == 1).all() and np.isin(y, (-1, 0, 1)).all())
