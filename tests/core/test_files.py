import os

import pytest

from adapos import InputError
from adapos.files import check_replaceable, replacing


def test_the_old_content_stays_until_the_block_ends(tmp_path):
    path = tmp_path / "new" / "folder" / "file"
    with replacing(path) as file:
        file.write(b"old")
    with replacing(path) as file, replacing(path) as rival:
        file.write(b"new")
        rival.write(b"another")
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path):
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_with_the_longest_name(tmp_path):
    path = tmp_path / ("n" * 255)
    with replacing(path, 0o600) as file:
        file.write(b"secret")
    assert path.stat().st_mode & 0o777 == 0o600


def test_links_and_pipes_are_written_through(tmp_path):
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to("target")
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for path in (link, pipe):
            with replacing(path) as file:
                file.write(b"new")
        assert reader.read() == (tmp_path / "target").read_bytes() == b"new"
    assert link.is_symlink()
    assert pipe.is_fifo()


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match=r"file/out\.csv"), replacing(tmp_path / "file" / "out.csv"):
        pass


def test_only_an_earlier_output_is_replaced_unasked(tmp_path):
    path = tmp_path / "out.csv"
    for content in (b"", b"x,y\n1,2"):
        path.write_bytes(content)
        check_replaceable(path, b"x,y")
    path.write_bytes(b"a survey")
    check_replaceable(path, b"x,y", force=True)
    with pytest.raises(InputError, match="--force"):
        check_replaceable(path, b"x,y")
    with pytest.raises(InputError, match="is an input"):
        check_replaceable(path, b"x,y", force=True, inputs=[tmp_path / "absent", path])
    with pytest.raises(InputError, match="is a folder"):
        check_replaceable(tmp_path, b"x,y")
