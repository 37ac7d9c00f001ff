"""Whatever happens while saving, the target is the old pair, the new pair, or does not load."""

import errno
import mmap
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLE

import mo_ext
from mo_ext.cli import main as cli
from mo_ext.serialize.saving import replacing

OLD = {"m.xml": b"old xml", "m.bin": b"old bin"}
RENAMES = 4

# The command, sending itself a signal at one of the file operations of saving.
SIGNALLED = """
import os, sys
from mo_ext.cli import main as cli
number, left = int(sys.argv.pop(1)), int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove", "os.rmdir") and ".mo-convert" in str(arguments):
        left -= 1
        if left == -1:
            os.kill(os.getpid(), number)
sys.addaudithook(count)
cli.main()
"""


@pytest.fixture(scope="module")
def model():
    return mo_ext.convert(EXAMPLE)


@pytest.fixture(scope="module")
def new(model, tmp_path_factory):
    return contents(model.save(tmp_path_factory.mktemp("new") / "m.xml").parent)


@pytest.fixture
def xml(tmp_path):
    for name, data in OLD.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path / "m.xml"


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def signalled(number, step, xml):
    arguments = [str(int(number)), str(step), EXAMPLE, "--output_model", xml]
    return subprocess.run(
        [sys.executable, "-c", SIGNALLED, *arguments],
        capture_output=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    )


@pytest.mark.parametrize("step", range(RENAMES))
@pytest.mark.parametrize("is_done", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.EIO, "I/O error")], ids=repr)
@pytest.mark.parametrize("has_old", [True, False], ids=["replacing", "first"])
def test_a_failure_at_any_rename_restores_the_folder(
    model, xml, monkeypatch, step, is_done, error, has_old
):
    folder, calls, replace = xml.parent, [], os.replace

    def failing(source, destination):
        calls.append(source)
        fails = len(calls) == 1 + (step if has_old else step % 2)
        if is_done or not fails:
            replace(source, destination)
        if fails:
            raise error

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises((KeyboardInterrupt, mo_ext.ConversionError)):
        model.save(xml if has_old else folder / "a" / "b" / "m.xml")
    assert contents(folder) == OLD


@pytest.mark.parametrize("step", range(2 + RENAMES + 1))
def test_a_kill_never_leaves_a_mixed_pair(xml, new, step):
    assert signalled(signal.SIGKILL, step, xml).returncode == -signal.SIGKILL
    left = {name: data for name, data in contents(xml.parent).items() if name in OLD}
    assert left in (OLD, new) or "m.xml" not in left


@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, 1), (signal.SIGTERM, 4)])
def test_a_polite_signal_leaves_the_old_pair_alone(xml, number, step):
    done = signalled(number, step, xml)
    assert (done.returncode, done.stderr) == (130, b"mo-convert: interrupted.\n")
    assert contents(xml.parent) == OLD


@pytest.mark.parametrize("full_at", ["m.bin", "m.xml"])
def test_running_out_of_room(xml, new, full_at):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(new[full_at]) - 1,) * 2)

    command = [sys.executable, "-B", "-m", "mo_ext", EXAMPLE, "--output_model", xml]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert done.returncode == 1 and "Cannot write" in done.stderr
    assert contents(xml.parent) == OLD


def test_mapped_old_weights_stay_readable(model, xml, new):
    with xml.with_suffix(".bin").open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    model.save(xml)
    assert mapped[:] == OLD["m.bin"] and contents(xml.parent) == new


@pytest.mark.parametrize("name", ["m.bin", "m.xml"])
def test_the_input_is_never_overwritten(tmp_path, name, capsys):
    (tmp_path / name).write_bytes(Path(EXAMPLE).read_bytes())
    (tmp_path / "link").symlink_to(tmp_path)
    assert cli.run([str(tmp_path / name), "-o", str(tmp_path / "link")]) == 1
    assert "being converted" in capsys.readouterr().err
    assert contents(tmp_path) == {name: Path(EXAMPLE).read_bytes(), "link": False}


def test_a_folder_in_the_way_is_kept(model, tmp_path):
    (tmp_path / "m.bin").mkdir()
    with pytest.raises(mo_ext.ConversionError, match="not a file"):
        model.save(tmp_path / "m.xml")


def test_permissions_are_the_usual_ones_or_the_old_ones(model, xml):
    usual = xml.stat().st_mode
    assert model.save(xml.with_name("other")).stat().st_mode == usual
    xml.with_suffix(".bin").chmod(0o600)
    model.save(xml)
    assert xml.with_suffix(".bin").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("platform", "is_private"), [("linux", True), ("win32", False)])
def test_the_folder_of_drafts_is_private_except_on_windows(xml, monkeypatch, platform, is_private):
    monkeypatch.setattr(sys, "platform", platform)
    usual = xml.with_name("usual")
    usual.mkdir()
    with replacing(xml) as draft:
        mode = draft.parent.stat().st_mode
        draft.touch()
        draft.with_suffix(".bin").touch()
    assert mode & 0o777 == (0o700 if is_private else usual.stat().st_mode & 0o777)
