"""Samples from .npy, .npz and .mat."""

import struct
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from mossart_opt.files import read_data
from mossart_opt.problem import InputError

IMAGES = np.arange(5 * 4 * 3, dtype=np.uint8).reshape(5, 4, 3)
X, Y = IMAGES.reshape(5, 12), np.array([3, 1, 3, 2, 1])


@pytest.fixture(params=["npz", "mat"])
def read(request, tmp_path):
    def read_arrays(arrays, **options):
        path = tmp_path / f"data.{request.param.upper()}"
        with path.open("wb") as file:
            np.savez(file, **arrays) if request.param == "npz" else scipy.io.savemat(file, arrays)
        return read_data(path, **options)

    return read_arrays


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X, "y": Y, "shape": [4, 3], "n_train": 3, "points": np.ones((5, 2, 2))},
        {"faces": IMAGES, "y": Y},
        {"X": X.T, "y": Y, "shape": [4, 3]},
        {"X": np.moveaxis(IMAGES, 0, -1), "y": Y[:, None]},
    ],
)
def test_images_with_labels(read, arrays):
    data = read(arrays, ignore=["Y"])
    np.testing.assert_array_equal(data.samples, X, strict=True)
    assert data.image_shape == (4, 3)
    assert data.records(np.array([3, 0])) == {"y": [2, 3]}


def test_an_ambiguous_file_names_the_option(read):
    arrays = {"train": X, "test": X[:2]}
    with pytest.raises(InputError, match=r"--array .*train \(5, 12\), test \(2, 12\)"):
        read(arrays)
    assert len(read(arrays, array="TEST").samples) == 2
    with pytest.raises(InputError, match="has no array 'valid'"):
        read(arrays, array="valid")


def test_text_beside_the_samples(read):
    ids = ["007", "Zoë", "c", "d", "e"]
    assert read({"X": X, "id": np.array(ids)}).others["id"].tolist() == ids


def test_columns_go_by_position(read):
    data = read({"X": X}, columns=["0,1,11"], ignore=["0"])
    np.testing.assert_array_equal(data.samples, X[:, [1, 11]])
    np.testing.assert_array_equal(data.others["0"], X[:, 0])


def test_matlab_cells_doubles_and_sparse_matrices(tmp_path):
    names = np.array(list("abcde"), dtype=object)
    arrays = {"fea": scipy.sparse.csc_array(X * 1.0), "gnd": Y * 1.0, "name": names}
    scipy.io.savemat(tmp_path / "data.mat", arrays)
    scipy.sparse.save_npz(tmp_path / "data.npz", scipy.sparse.csr_array(X))
    data = read_data(tmp_path / "data.mat")
    assert repr(data.records(np.array([0]))) == "{'gnd': [3], 'name': ['a']}"
    np.testing.assert_array_equal(data.samples, X)
    np.testing.assert_array_equal(read_data(tmp_path / "data.npz").samples, X)


def test_matlab_strings_tables_and_dates_are_passed_over(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    scipy.io.savemat(path := tmp_path / "data.mat", {"ids": np.uint32([[7], [8]])})
    handle, objects = path.read_bytes()[128:], b""
    for name in b"string", b"table", b"datetime":  # of the opaque class, 17, which has no shape
        texts = b"".join(element(1, text) for text in (name[:1], b"MCOS", name))
        objects += element(14, element(6, struct.pack("<II", 17, 0)) + texts + handle)
    scipy.io.savemat(path, {"X": X, "y": Y})
    whole = path.read_bytes()
    path.write_bytes(whole[:128] + objects + whole[128:])
    np.testing.assert_array_equal(read_data(path).samples, X)
    path.write_bytes(whole[:128] + objects)
    with pytest.raises(InputError, match="table2array"):
        read_data(path)


def test_octaves_text_format_gets_a_hint(tmp_path):
    (tmp_path / "data.mat").write_text("# Created by Octave 7.3.0\n# name: X\n# type: matrix\n")
    with pytest.raises(InputError, match="save -v7"):
        read_data(tmp_path / "data.mat")


def test_npy_stays_on_disk(tmp_path):
    np.save(tmp_path / "data.npy", IMAGES)
    data = read_data(tmp_path / "data.npy")
    assert isinstance(data.samples, np.memmap)
    assert not data.samples.flags.writeable
    assert (data.samples.dtype, data.image_shape) == (np.uint8, (4, 3))


def test_nan_is_located_and_filling_it_leaves_the_file_alone(tmp_path):
    np.save(tmp_path / "data.npy", np.where(X == 29, np.nan, X))
    assert read_data(tmp_path / "data.npy", missing="median").samples[2, 5] == 29
    with pytest.raises(InputError, match=r"column '5', row 2 .*'nan'.*--missing"):
        read_data(tmp_path / "data.npy")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A pickle was loaded.",)


def test_pickles_are_never_loaded(tmp_path):
    traps = np.array([Trap()] * 5)
    np.save(tmp_path / "data.npy", traps)
    np.savez(tmp_path / "data.npz", X=X, y=traps)
    with pytest.raises(InputError, match="Python objects"):
        read_data(tmp_path / "data.npy")
    assert "y holds Python objects" in read_data(tmp_path / "data.npz").notes[0]
    with pytest.raises(InputError, match=r"y\.astype\(str\)"):
        read_data(tmp_path / "data.npz", ignore=["y"])


def test_a_huge_array_is_refused_by_its_header(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**4)}
    with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=r"80,000.0 GB of memory"):
        read_data(tmp_path / "data.npz")


@pytest.mark.parametrize(
    "suffix", ["npy", "npz", "mat", "parquet", "csv.gz", "xlsx", "feather", "arff", "json", "svm"]
)
@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n" * 40])
def test_a_file_that_is_not_what_its_name_says(tmp_path, suffix, content):
    (tmp_path / f"data.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"data.{suffix}"):
        read_data(tmp_path / f"data.{suffix}")


@pytest.mark.parametrize("array", [X * 1j, X.astype(str), X[:0], np.float64(3)])
def test_an_array_without_real_samples(tmp_path, array):
    np.save(tmp_path / "data.npy", array)
    with pytest.raises(InputError, match="needs real numbers"):
        read_data(tmp_path / "data.npy")
