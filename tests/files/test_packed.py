"""Packed files, and small files that ask for much time or memory."""

import gzip
import io
import lzma
import tarfile

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import coo_array, csc_array

import drlexact as dx
from drlexact.inputs import limits, streams

DRN = b"@type: MDP\n@reward_models\nr\n@model\nstate 0 [3] init\n action a\n  0 : 1\n"
HEADER = b"state,action,next_state,probability,reward\n"


def tar(*contents, format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", format=format) as archive:
        for number, content in enumerate(contents):
            (member := tarfile.TarInfo(f"{'long' * 30}{number}.drn")).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def header(name, size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def packed_run(byte, mebibytes):
    return gzip.compress(byte * 2**20) * mebibytes


def long_header(kind):
    return gzip.compress(header("x", 2**31, kind)) + packed_run(b"x", 20)


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), (".xz", lzma.compress)])
def test_storm_packs_drn_in_an_archive(write, suffix, pack, format):
    path = write(f"m.drn{suffix}", pack(tar(DRN, format=format)))
    assert dx.analyze(dx.load(path)).initial_gain == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.drn.gz", gzip.compress(tar(DRN, DRN)), "several files"),
        ("m.drn.gz", gzip.compress(header("m.drn", 999) + DRN), "cut off"),
        ("m.drn.gz", gzip.compress(header("m.drn", 2**32)), "limit of 1,024 MiB"),
        ("m.drn.gz", packed_run(b"x", 900), "200 times its size"),
        ("m.csv.gz", packed_run(b"\n", 900), "200 times its size"),
        ("m.csv.gz", packed_run(b",", 900), "line 1 is longer than the limit of 4 MiB"),
        ("m.csv", HEADER.replace(b"\n", b"," * 50_000 + b"\n") + b"a\n" * 50_000, "rows lack"),
        ("m.umb", long_header(tarfile.XHDTYPE), "tar headers"),
        ("m.umb", long_header(tarfile.GNUTYPE_LONGNAME), "tar headers"),
        ("m.umb", header("index.json", 2**29), "index.json is larger"),
        ("m.umb", gzip.compress(header("branch-to-target.bin", 2**29)), "200 times its size"),
    ],
    ids=range(11),
)
def test_refused_before_the_work_is_done(write, name, content, cause):
    with pytest.raises(dx.InputError, match=f"{name}: .*{cause}"):
        dx.load(write(name, content))


def one_entry(*shape):
    return coo_array(([1.0], ([0], [0])), shape=shape)


def test_a_stated_shape_must_be_borne_out(tmp_path):
    savemat(tmp_path / "m.mat", {"P": csc_array(one_entry(1_100_000, 1_100_000))})
    with pytest.raises(dx.LimitError, match=r"m\.mat: P: it claims 1,100,000 states"):
        dx.load(tmp_path / "m.mat", goal=0)
    with pytest.raises(dx.LimitError, match="rows in states without transitions"):
        dx.from_arrays([one_entry(10**5, 10**5)] * 100, goal=0)
    savemat(tmp_path / "m.mat", {"P": np.eye(1), "R": csc_array(one_entry(10**9, 1))})
    with pytest.raises(dx.LimitError, match="R: it is larger"):
        dx.load(tmp_path / "m.mat")
    np.savez(tmp_path / "m.npz", P=np.ones((1, 1, 1)), states=np.empty((10**9, 0)))
    with pytest.raises(dx.LimitError):
        dx.load(tmp_path / "m.npz")


def test_the_cells_of_a_matlab_file_count_towards_its_size(tmp_path, monkeypatch):
    cells = np.empty(2, dtype=object)
    cells[:] = [np.eye(100)] * 2
    savemat(tmp_path / "m.mat", {"P": cells}, do_compression=True)
    assert len(dx.load(tmp_path / "m.mat", goal=0).states) == 100
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(dx.LimitError):
        dx.load(tmp_path / "m.mat", goal=0)


@pytest.mark.parametrize("length", range(1, 8))
def test_text_is_the_same_wherever_its_pieces_are_cut(write, monkeypatch, length):
    monkeypatch.setattr(streams, "_CHUNK_BYTES", length)
    path = write("a.txt", "\ufeffé€\r\n\r\nlong line\rlast\r".encode())
    assert streams.read_text(path) == "é€\n\nlong line\nlast\n"
    assert list(streams.text_lines(path)) == [(1, "é€"), (3, "long line"), (4, "last")]
