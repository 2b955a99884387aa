import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import bnlearn_map as bm
from tests.support import naive

WEATHER = Path(__file__).parents[2] / "datasets" / "weather.csv"

KERNEL = """
from bnlearn_map.jit.compiler import kernel

@kernel
def add(a, b):
    return a + b

print(add(2, 3), sum(add.stats.cache_hits.values()))
"""


def sampled(seed):
    table = naive.random_table(0, 8, 200)
    posterior = bm.learn(table, search="order", effort=0.02, seed=seed)
    return posterior.edges.to_dict("list"), posterior.log_likelihood(table).tolist()


def test_calls_from_several_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(sampled, range(4))) == list(map(sampled, range(4)))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_forked_workers_get_the_same_result():
    expected = list(map(sampled, range(2)))
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as workers:
        assert list(workers.map(sampled, range(2))) == expected


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_another_process_compiles_nothing_and_ignores_the_hash_seed():
    bm.learn(WEATHER)
    runs = [start("-m", "bnlearn_map", WEATHER, "--json", PYTHONHASHSEED=seed) for seed in (1, 2)]
    (first, said), (second, _) = (run.communicate() for run in runs)
    assert first == second != ""
    assert "compiling" not in said


@pytest.fixture
def script(tmp_path):
    (tmp_path / "script.py").write_text(KERNEL)
    return tmp_path / "script.py"


def test_two_first_runs_share_a_cache_and_a_damaged_one_is_replaced(script, tmp_path):
    def printed(count):
        runs = [start(script, NUMBA_CACHE_DIR=tmp_path / "cache") for _ in range(count)]
        return [run.communicate()[0].split() for run in runs]

    assert [result for result, _ in printed(2)] == ["5", "5"]
    assert printed(1) == [["5", "1"]]
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert printed(1) == [["5", "0"]]
    assert printed(1) == [["5", "1"]]


def test_kernels_run_where_no_cache_can_be_written(script, tmp_path):
    # A file in place of each folder stops root too.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    run = start(script, NUMBA_CACHE_DIR=blocked / "a", XDG_CACHE_HOME=blocked, HOME=blocked)
    assert run.communicate() == ("5 0\n", "")


def test_progress_is_reported_and_may_stop_the_run():
    stages = []

    def interrupt(stage, share):
        stages.append(stage)
        assert 0 <= share <= 1
        if stage == "Sampling":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bm.learn(naive.random_table(0, 8, 200), search="order", progress=interrupt)
    assert "Searching" in stages


@pytest.mark.parametrize(
    "option",
    [{"liklihood": "max"}, {"likelihood": "bic"}, {"top": 0}, {"ess": -1}, {"draws": 1.5}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(bm.InputError, match=next(iter(option))):
        bm.learn(WEATHER, **option)


SAVING = """
import os, resource, signal, sys
from bnlearn_map.cli.main import main

{mishap}
sys.exit(main([sys.argv[1], "--output", sys.argv[2]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals and limits on file size")
@pytest.mark.parametrize(
    ("mishap", "status", "said"),
    [
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", -9, ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))", 2, "Cannot write"),
    ],
)
def test_a_kill_or_a_full_disk_while_saving_leaves_the_old_model(tmp_path, mishap, status, said):
    old = bm.learn(WEATHER, top=2)
    old.save(path := tmp_path / "model.json")
    run = start("-c", SAVING.format(mishap=mishap), WEATHER, path)
    assert said in run.communicate()[1]
    assert run.returncode == status
    assert bm.load(path).top.equals(old.top)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_gets_one_plain_line():
    bm.learn(WEATHER)
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "bnlearn_map", WEATHER]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "error: [Errno 28] No space left on device\n")
