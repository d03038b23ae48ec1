"""One data set, saved in every format and in every way, is one problem."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

import stochopt_bench as sb
from stochopt_bench.data import load, scaling

NAMES = ["a", "b", "c", "d"]


def sample(density):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 400, (30, 4)) / 16 * (rng.random((30, 4)) < density)
    return X, np.arange(30.0) % 3


def idx(values):
    shape = np.array(values.shape, ">u4")
    return bytes([0, 0, 0x0E, values.ndim]) + shape.tobytes() + values.astype(">f8").tobytes()


def saved_every_way(folder, X, y):
    """Each file's name, with its target."""
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y)
    dump_svmlight_file(X, y, str(folder / "one.svm"), zero_based=False)
    dump_svmlight_file(X, y, str(folder / "zero.txt"))
    frame.to_csv(folder / "named.csv", index=False)
    frame.to_csv(folder / "bare.txt", index=False, header=False)
    frame.to_csv(folder / "german.csv", sep=";", decimal=",", encoding="utf-16")
    frame[["y", *NAMES]].to_string(folder / "aligned.data", index=False, header=False)
    np.savetxt(folder / "numpy.dat", frame, header="a b c d y")
    frame.to_parquet(folder / "table.parquet")
    frame.to_excel(folder / "book.xlsx", index=False, startrow=2, startcol=1)
    attributes = "".join(f"@attribute {name} integer\n" for name in NAMES)
    rows = frame.astype({"y": int}).to_csv(index=False, header=False)
    arff = f"@relation r\n{attributes}@attribute y {{0,1,2}}\n@data\n{rows}"
    (folder / "weka.arff").write_text(arff, "utf-8")
    one_hot = np.eye(3)[y.astype(int)]
    savemat(folder / "rows.mat", {"A": sparse.csc_matrix(X), "b": y, "x": np.ones(4)})
    savemat(folder / "columns.mat", {"x_trn": X.T, "y_trn": one_hot.T, "lambda": 0.1})
    savemat(folder / "struct.mat", {"Problem": {"fea": X, "gnd": y[:, None]}})
    savemat(folder / "joined.mat", {"data": np.column_stack([X, y])})
    np.savez(folder / "plain.npz", X=X, y=one_hot)
    np.save(folder / "my_X.npy", X)
    np.save(folder / "my_y.npy", y)
    targets = {"named.csv": "y", "bare.txt": "last", "german.csv": -1, "aligned.data": "first"}
    targets |= {"numpy.dat": "y", "table.parquet": 5, "book.xlsx": "Y", "weka.arff": "y"}
    targets["joined.mat"] = "last"
    return {path: targets.get(path.name) for path in folder.iterdir() if path.name != "my_y.npy"}


@pytest.mark.parametrize("density", [0.2, 0.9])
def test_every_format_gives_the_same_bits_under_every_scale(tmp_path, density):
    X, y = sample(density)
    files = saved_every_way(tmp_path, X, y)
    assert len(files) == 16
    for path, target in files.items():
        data = load(path, target=target)
        assert sparse.issparse(data.X) == (density < 1 / 3), path.name
        assert_array_equal(sparse.csr_array(data.X).toarray(), X, path.name)
        assert_array_equal(data.y, y, path.name)
    for scale in scaling.SCALES:
        digests = {load(path, target=target, scale=scale).digest for path, target in files.items()}
        assert len(digests) == 1


def test_a_twin_that_also_holds_its_labels_gives_the_test_rows(tmp_path):
    X, y = sample(0.9)
    joined = np.c_[X, y]
    np.savez(tmp_path / "labelled.npz", X_train=joined, X_test=joined[:5])
    data = load(tmp_path / "labelled.npz", target="last")
    assert_array_equal(np.c_[data.X_test, data.y_test], joined[:5])
    np.savez(tmp_path / "unlabelled.npz", X_train=joined, X_test=X[:5])
    data = load(tmp_path / "unlabelled.npz", target="last")
    assert data.X_test is None
    assert "'X_test' has other columns, so it is not used." in data.notes


def test_images_are_flattened_and_their_test_files_found(tmp_path):
    images, y = np.arange(1.0, 25).reshape(4, 2, 3), np.array([0.0, 1, 1, 0])
    np.savez(tmp_path / "keras.npz", x_train=images, y_train=y, x_test=images[:1], y_test=y[:1])
    for split, count in (("train", 4), ("t10k", 1)):
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images[:count])))
        (tmp_path / f"{split}-labels.idx1-ubyte").write_bytes(idx(y[:count]))
    for source in ("keras.npz", "train-images-idx3-ubyte.gz", "."):
        data = load(tmp_path / source)
        assert data.row_shape == (2, 3)
        assert_array_equal(data.X, images.reshape(4, 6))
        assert (data.y.tolist(), data.X_test.shape) == (y.tolist(), (1, 6))
    assert load(tmp_path / "t10k-images-idx3-ubyte.gz").X_test is None
    assert load((images, y)).digest == load(tmp_path, test=False).digest


def test_npy_files_by_any_names(tmp_path, refusal):
    for name, values in {"p": [[1], [2]], "q": [3, 4], "X_test": [[5]], "y_test": [6]}.items():
        np.save(tmp_path / f"{name}.npy", values)
    assert "p.npy, q.npy" in refusal("p.npy", folder=tmp_path)
    assert load(["p.npy", "q.npy"], folder=tmp_path).y.tolist() == [3, 4]
    data = load("p.npy", target="q.npy", test="X_test.npy", folder=tmp_path)
    assert (data.y.tolist(), data.y_test.tolist()) == ([3, 4], [6])


def test_doubt_about_names_or_orientation_is_refused(tmp_path, refusal):
    path, X = tmp_path / "data.mat", np.arange(1.0, 10).reshape(3, 3)
    savemat(path, {"A": X, "data": X, "b": [0, 1, 1], "labels": [1, 0, 0]})
    assert "could be A or data" in refusal(path)
    assert "could be b or labels" in refusal(path, options={"features": "A"})
    assert "samples = 'columns'" in refusal(path, target="b", options={"features": "A"})
    data = load(path, target="b", options={"features": "A", "samples": "columns"})
    assert_array_equal(data.X, X.T)


def test_targets_of_any_shape_stay_as_they_are(tmp_path):
    X, y = np.ones((4, 2)), np.arange(24.0).reshape(4, 2, 3)
    np.savez(tmp_path / "data.npz", X=X, y=y, classes=np.eye(4))
    for source in ((X, y), (pd.DataFrame(X), y), tmp_path / "data.npz"):
        data = load(source, validation=0.25)
        assert sorted([*data.y.tolist(), *data.y_validation.tolist()]) == y.tolist()
    kept = load(tmp_path / "data.npz", target="classes", options={"one_hot": False})
    assert_array_equal(kept.y, np.eye(4))


def test_the_sheet_is_found_by_the_target_or_named(tmp_path, refusal):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"x": [1.234, 2], "y": [0, 1]}).to_excel(book, sheet_name="Data")
    assert load(path, target="y").X.tolist() == [[1.234], [2]]
    assert "option sheet" in refusal(path, target="last")
    assert load(path, target="last", options={"sheet": "Data"}).y.tolist() == [0, 1]


def test_arff_with_quotes_accents_sparse_rows_and_gaps(save):
    text = "@relation r\n@attribute x real\n@attribute c {Zürich,'New York'}\n@attribute y {a,b}\n"
    path = save(text + "@data\n1,Zürich,a\n2, 'New York', b\n{0 3,2 b}\n4,?,a\n", ".arff")
    data = load(path, target="last", options={"drop_missing": True})
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 0, 1], [2, 1, 0], [3, 0, 1]], list("abb"))


@pytest.mark.parametrize("suffix", [".mat", ".xlsx", ".arff", "-X.npy", "-images-idx3-ubyte"])
def test_a_damaged_file_is_refused(tmp_path, refusal, suffix):
    (path := tmp_path / f"data{suffix}").write_bytes(b"<html>not data</html>")
    assert "cannot be read" in refusal(path, target="last" if suffix in ".xlsx.arff" else path.name)


def test_the_curves_do_not_depend_on_storage(tmp_path):
    X, y = sample(0.5)
    np.savez(path := tmp_path / "data.npz", X=X, y=y)
    for scale in scaling.SCALES:
        dense, csr = (
            sb.problem(path, loss="squared", intercept=True, scale=scale, options={"dense": each})
            for each in (True, False)
        )
        assert sparse.issparse(csr.X)
        assert sb.solve(csr).f_star == pytest.approx(sb.solve(dense).f_star, rel=1e-12)
        for method in ("saga", "sklearn.SAGA", "sklearn.SGD"):
            runs = [sb.start(problem, method, epochs=4) for problem in (dense, csr)]
            for run in runs:
                run.advance_to(4)
            assert_allclose(runs[0].w, runs[1].w, atol=1e-10, err_msg=f"{method}, {scale}")


@pytest.mark.parametrize("density", [0.2, 0.9])
def test_an_empty_last_column_that_svmlight_hides_changes_no_curve(tmp_path, density):
    X, y = sample(density)
    X[:, -1] = 0
    dump_svmlight_file(X, y, str(tmp_path / "data.svm"), zero_based=False)
    np.savez(tmp_path / "data.npz", X=X, y=y)
    hidden, shown = (
        sb.start(sb.problem(tmp_path / name, loss="squared", intercept=True), "saga", epochs=4)
        for name in ("data.svm", "data.npz")
    )
    hidden.advance_to(4)
    shown.advance_to(4)
    assert_allclose(shown.w, np.insert(hidden.w, 3, 0), atol=1e-12)
