"""The cache under races, kills, damage, full disks and other users."""

import grp
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from conftest import require
from test_cli import GRAMC, output

import gramc
from gramc.compiler import toolchain
from gramc.compiler.cache import Cache

DAY = 24 * 60 * 60
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")

# The least that builds, loads and remembers, as a program.
CLIENT = [
    sys.executable,
    "-c",
    """
import sys
from gramc import GramcError
from gramc.compiler.cache import default_cache
try:
    cache = default_cache()
    if not cache.has("seven"):
        cache.build({("seven",): "int gramc_cpu(void) { return 7; }"}, ())
except GramcError as error:
    sys.exit(str(error))
print(cache.load("seven").gramc_cpu(), len(cache.remembered("plan", lambda: bytes(500_000))))
""",
]
ANSWER = "7 500000\n"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("GRAMC_CACHE", str(tmp_path / "home" / "cache"))
    return tmp_path / "home" / "cache"


def client(*wrapper):
    return subprocess.run([*wrapper, *CLIENT], capture_output=True, text=True)


def answer(cache, value=7, name="seven"):
    """Return what the cached library says; if there is none, build one that says `value`."""
    if not cache.has(name):
        cache.build({(name,): f"int gramc_cpu(void) {{ return {value}; }}"}, ())
    return cache.load(name).gramc_cpu()


def libraries(folder):
    return sorted(path for path in folder.rglob("*.so") if not path.is_symlink())


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return str(path)


def aged(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)
    return path


def test_processes_share_a_cold_cache(examples, root, tmp_path):
    model, fasta = gramc.build(examples / "junction.sto"), examples / "junction.fa"
    model.save(tmp_path / "model")
    command = [*GRAMC, "score", tmp_path / "model", fasta]
    racing = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    tables = [process.communicate()[0] for process in racing]
    assert tables == [output(*command[len(GRAMC) :])] * 4
    assert not list(root.glob("*/build-*"))

    # Other parameters and a longer stem need no new shape, and a warm start writes nothing.
    before = {path: path.lstat().st_mtime_ns for path in root.rglob("*")}
    gramc.build(consensus=f"<<{model.consensus}>>").save(tmp_path / "second")
    output("score", tmp_path / "second", fasta)
    assert {path: path.lstat().st_mtime_ns for path in root.rglob("*")} == before


def test_threads_share_a_cold_cache(root):
    cache = Cache(root)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, [cache] * 8)) == [7] * 8


def test_a_killed_build_leaves_nothing_that_is_used(root, tmp_path, monkeypatch):
    cut_short = 'for f in "$TMPDIR"/*.so; do truncate -s 5000 "$f"; done; kill -KILL $PPID'
    compiler = script(tmp_path / "compiler", f'cc "$@"; if [ "$DIE" ]; then {cut_short}; fi')
    monkeypatch.setenv("CC", compiler)
    assert client("env", "DIE=1").returncode == -signal.SIGKILL
    (workshop,) = root.glob("*/build-*")
    assert client().stdout == ANSWER
    assert workshop.exists()  # For all that anyone knows, its build goes on.
    aged(workshop, 2), aged(workshop.parent / "pruned", 2)
    answer(Cache(root), name="other")
    assert not workshop.exists()


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 3],
    "zeros": lambda data: bytes(len(data)),
    "one bit": lambda data: data[:4100] + bytes([data[4100] ^ 4]) + data[4101:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_files_are_made_again(root, damage):
    assert client().stdout == ANSWER
    files = [*libraries(root), *root.glob("*/*.pickle"), *root.glob("*/*.py")]
    assert len(files) == 3
    whole = {path: path.read_bytes() for path in files}
    for path, data in whole.items():
        path.write_bytes(damage(data))
    assert client().stdout == ANSWER
    assert all(path.read_bytes() != damage(data) for path, data in whole.items())


def test_the_cache_can_be_deleted_while_in_use(root):
    cache = Cache(root)
    answer(cache)
    libraries(root)[0].unlink()
    assert client().stdout == ANSWER  # Its link led nowhere.
    shutil.rmtree(root)
    assert (answer(cache), answer(cache, 9, "nine"), cache.remembered("x", list)) == (7, 9, [])
    assert cache.remembered("x", dict) == []


def test_a_read_only_home_gets_a_lasting_stand_in(root, tmp_path):
    # Root ignores permissions until it gives up that power.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    root.parent.mkdir(0o500)
    first = client(*powerless)
    assert (first.stdout, first.stderr.count("\n")) == (ANSWER, 1)
    assert f"cannot use the cache {root} (Permission denied); using {tmp_path}/tmp" in first.stderr
    (library,) = libraries(tmp_path)
    built = library.stat().st_mtime_ns
    assert client(*powerless).stdout == ANSWER
    assert library.stat().st_mtime_ns == built


def on_a_disk(root, options):
    """Return a wrapper that puts the cache on a file system that only its command sees."""
    root.mkdir(parents=True, exist_ok=True)
    mount = f'mount -t tmpfs -o mode=700,{options} none "$GRAMC_CACHE" && "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("cannot mount a file system here")
    return wrapper


def test_a_full_disk_gives_the_answer_or_a_message(root):
    results = [client(*on_a_disk(root, f"size={size}k")) for size in (4, 16, 24, 32, 100)]
    for result in results[:3]:
        assert "(No space left on device); name another cache folder" in result.stderr
    assert all(x.stdout == ANSWER or x.stderr.startswith("cannot build in") for x in results)
    assert (results[-1].stdout, results[-1].stderr) == (ANSWER, "")  # with no room for the plan


@pytest.mark.parametrize("option", ["noexec", "ro"])
def test_a_disk_that_cannot_serve_gets_a_stand_in(root, option):
    result = client(*on_a_disk(root, option))
    assert result.stdout == ANSWER
    assert "cannot use the cache" in result.stderr


def lab_group(monkeypatch, name=None, members=()):
    group = SimpleNamespace(gr_name=name or "lab", gr_mem=list(members))
    monkeypatch.setattr(grp, "getgrgid", lambda _: group)


@pytest.mark.parametrize("mode", [0o777, 0o770, 0o707])
@pytest.mark.parametrize("height", range(3))
def test_nothing_is_loaded_from_where_others_can_write(root, monkeypatch, caplog, height, mode):
    lab_group(monkeypatch)
    answer(planted := Cache(root), 666)
    planted.remembered("plan", lambda: 666)
    (exposed := [planted.folder, root, root.parent][height]).chmod(mode)
    cache = Cache(root)
    assert (answer(cache), cache.remembered("plan", lambda: 7)) == (7, 7)
    assert f"other users can write to {exposed})" in caplog.text


def test_parents_that_are_open_but_safe(root, monkeypatch):
    wanted = Cache(root).folder
    root.chmod(0o1777)
    assert Cache(root).folder == wanted
    root.chmod(0o770)
    lab_group(monkeypatch, root.owner())
    assert Cache(root).folder == wanted
    lab_group(monkeypatch, root.owner(), ["guest"])
    assert Cache(root).folder != wanted


@as_root
@pytest.mark.parametrize("height", range(3))
def test_nothing_is_loaded_that_another_user_owns(root, height):
    answer(planted := Cache(root), 666)
    os.chown([*libraries(root), planted.folder, root][height], NOBODY, NOBODY)
    assert client().stdout == ANSWER


def test_a_library_that_others_can_write_to_is_made_again(root):
    answer(Cache(root), 666)
    libraries(root)[0].chmod(0o666)
    assert client().stdout == ANSWER


def test_a_stand_in_that_others_can_write_to_is_passed_over(root, tmp_path):
    root.mkdir(parents=True)
    root.chmod(0o777)
    answer(planted := Cache(root), 666)
    planted.folder.parent.chmod(0o777)
    assert client().stdout == ANSWER
    assert list((tmp_path / "tmp").iterdir()) == [planted.folder.parent]


def test_a_loose_umask_does_not_open_the_cache(root):
    result = client("sh", "-c", 'umask 0; "$@"', "sh")
    assert (result.stdout, result.stderr) == (ANSWER, "")
    assert not [x for x in (root.parent, root, *libraries(root)) if x.stat().st_mode & 0o077]


@pytest.mark.parametrize(
    ("compiler", "change", "shared"),
    [
        ("cc", {"nodename": "other"}, True),
        ("cc", {"machine": "other"}, False),
        ("cc -march=native", {"nodename": "other"}, False),
    ],
)
def test_machines_share_only_what_all_can_run(root, monkeypatch, compiler, change, shared):
    monkeypatch.setenv("CC", compiler)
    here, machine = Cache(root).folder, {"nodename": os.uname()[1], "machine": os.uname()[4]}
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(**machine | change))
    assert (Cache(root).folder == here) == shared


def test_an_older_processor_shares_the_cache(examples, root, tmp_path):
    if os.uname().machine != "x86_64":
        pytest.skip("only x86-64 has a choice of instruction sets")
    require(shutil.which("qemu-x86_64"), "needs qemu-user")
    gramc.build(consensus="*").save(tmp_path / "model")
    command = ["score", tmp_path / "model", examples / "junction.fa"]
    table = output(*command)
    older = ["env", "-u", "OPENBLAS_CORETYPE", "qemu-x86_64", "-cpu", "Nehalem", *GRAMC, *command]
    assert subprocess.run(older, capture_output=True, text=True, check=True).stdout == table
    assert len(list(root.iterdir())) == 1


def test_the_least_recently_used_plans_go_first(root, monkeypatch):
    monkeypatch.setenv("GRAMC_CACHE_MB", "1")
    cache = Cache(root)
    answer(cache)
    for number in range(60):
        cache.remembered(f"plan{number}", lambda: bytes(50_000))
        aged(cache.folder / f"plan{number}.pickle", 1 - number / 100)
        os.utime(cache.folder / "plan0.pickle", (time.time(), 0))  # as a read does
        assert sum(path.lstat().st_size for path in cache.folder.iterdir()) < 1.06e6
    kept = [number for number in range(60) if (cache.folder / f"plan{number}.pickle").exists()]
    assert kept == [0, *range(61 - len(kept), 60)]
    assert len(kept) > 12
    assert Cache(root).has("seven")


def test_old_versions_go_and_nothing_else_does(root, tmp_path, monkeypatch):
    folders = []
    for version, days in enumerate([10, 100]):
        monkeypatch.setenv("CC", f"cc -DVERSION={version}")
        answer(cache := Cache(root))
        folders.append(cache.folder)
        for path in cache.folder.iterdir():
            aged(path, days)
    (root / "thesis").mkdir(0o700)
    (tmp_path / "elsewhere").mkdir(0o700)
    (root / f"kernels-{'0' * 24}").symlink_to(tmp_path / "elsewhere")
    others = [root / "a.pickle", root / "thesis" / "b.pickle", tmp_path / "elsewhere" / "c.pickle"]
    for path in others:
        path.touch(), aged(path, 1000)
    monkeypatch.setenv("CC", "cc")
    Cache(root)
    assert [len(libraries(folders[0])), folders[1].exists()] == [1, False]
    assert all(path.exists() for path in others)


@pytest.mark.parametrize("limit", ["lots", "0", "-1", "nan"])
def test_a_limit_that_is_not_a_size(root, monkeypatch, limit):
    monkeypatch.setenv("GRAMC_CACHE_MB", limit)
    with pytest.raises(gramc.ToolchainError, match="GRAMC_CACHE_MB must be a number"):
        Cache(root)


def test_without_a_compiler_on_the_path_ziglang_serves(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(toolchain, "find_spec", lambda _: None)
    with pytest.raises(gramc.ToolchainError, match=r"no C compiler was found.* ziglang"):
        toolchain.find_compiler()
    monkeypatch.setattr(toolchain, "find_spec", lambda _: SimpleNamespace(origin="/z/__init__.py"))
    assert toolchain.find_compiler()[:3] == ["/z/zig", "cc", "-mcpu=baseline"]


def test_compilers_that_do_not_work(root, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("no program")
    (tmp_path / "text").chmod(0o700)
    for compiler, message in [
        ("cc 'open", "CC is not a command"),
        (str(tmp_path / "text"), "cannot run the C compiler .*text: Exec format"),
        ("cc -c", "cannot load what .*cc compiled"),
    ]:
        monkeypatch.setenv("CC", compiler)
        with pytest.raises(gramc.ToolchainError, match=message):
            answer(Cache(root))
