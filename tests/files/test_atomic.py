import errno
import os
import stat
import subprocess
import sys

import pytest

from mossart_opt.files import atomic_write, check_outputs, write_text
from mossart_opt.problem import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    return path


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failed_write_leaves_the_old_file_and_no_draft(old, error):
    with pytest.raises(type(error)) as caught, atomic_write(old) as stream:
        stream.write(b"half")
        raise error
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]
    assert getattr(caught.value, "filename", str(old)) == str(old)


def test_a_killed_writer_leaves_the_old_file(old):
    script = (
        "import os, sys; from mossart_opt.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as stream: stream.write(b'x' * 99999); os._exit(9)"
    )
    assert subprocess.call([sys.executable, "-c", script, old]) == 9
    assert old.read_text() == "old" and len(list(old.parent.iterdir())) == 2
    bystander = old.with_name(".out.txt.notes.part")
    bystander.touch()
    write_text(old, "new")
    assert set(old.parent.iterdir()) == {old, bystander}


def test_the_draft_of_a_live_writer_is_left_alone(old):
    with atomic_write(old) as stream:
        write_text(old, "first")
        stream.write(b"second")
    assert old.read_text() == "second"


@posix
def test_links_and_permissions_survive(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    write_text(link, "λ")
    assert link.is_symlink()
    assert old.read_text(encoding="utf-8") == "λ"
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_outputs([pipe, pipe])
    write_text(pipe, "through")
    assert os.read(reader, 99) == b"through"
    assert pipe.is_fifo()
    os.close(reader)


@posix
@pytest.mark.parametrize("alias", ["same", "dots", "symlink", "hardlink"])
def test_an_input_is_refused_as_output_under_any_name(old, alias):
    (old.parent / "sub").mkdir()
    old.with_name("symlink").symlink_to(old)
    old.with_name("hardlink").hardlink_to(old)
    names = {"same": old.name, "dots": f"sub/../{old.name}"}
    with pytest.raises(InputError, match="is an input"):
        check_outputs([None, old.parent / names.get(alias, alias)], [None, old])


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [(["."], "is a folder"), (["no/x"], "there is no folder"), (["a", "./a"], "Two outputs")],
)
def test_unwritable_outputs_are_refused(tmp_path, monkeypatch, outputs, reason):
    monkeypatch.chdir(tmp_path)
    check_outputs(["a", "b"], ["c"])
    with pytest.raises(InputError, match=reason):
        check_outputs(outputs)
