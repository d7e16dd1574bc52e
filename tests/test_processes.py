"""Interruption, threads, forks, and fresh processes in odd surroundings."""

import copy
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from samplers import LARGE, SAMPLERS, SMALL, assert_same_model, every_sampler, quick, recounted
from sklearn.exceptions import NotFittedError

import sktopic
from sktopic._base import SampledTopicModel
from sktopic._sampling import fold_in, regression
from sktopic._sampling.chain import Chain

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or signals")


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    """`n_jobs` is capped at the cores. Compiling with a patched number of them is an error."""
    threads = SampledTopicModel._threads

    def uncapped(model):
        with monkeypatch.context() as patch:
            patch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
            return threads(model)

    monkeypatch.setattr(SampledTopicModel, "_threads", uncapped)


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture
def ctrl_c():
    """Python ignores the signal if it was started in the background."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threads = set(threading.enumerate())
    yield
    signal.signal(signal.SIGINT, before)
    assert {each.name for each in set(threading.enumerate()) - threads} <= {"tqdm_monitor"}


@posix_only
@every_sampler
@pytest.mark.parametrize("n_jobs", [1, 4])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_model(
    sampler, n_jobs, method, ctrl_c, monkeypatch
):
    model = quick(sampler, max_iter=2, n_jobs=n_jobs).fit(recounted(LARGE[:9], LARGE.dtm[:9]))
    before, sweep, begun, when_pressed = copy.deepcopy(model), Chain.sweep, [], []
    under_way = threading.Event()

    def counted(*arguments):
        begun.append(True)
        if len(begun) == 3:
            under_way.set()
        sweep(*arguments)

    def user():
        under_way.wait()
        press_ctrl_c()
        when_pressed.append(len(begun))

    monkeypatch.setattr(Chain, "sweep", counted)
    (finger := threading.Thread(target=user, daemon=True)).start()
    with pytest.raises(KeyboardInterrupt):
        getattr(model.set_params(max_iter=100_000), method)(LARGE)
    finger.join()
    assert len(begun) <= when_pressed[0] + 1
    assert_same_model(model, before)


@posix_only
def test_ctrl_c_while_a_thread_starts_leaves_none_behind(ctrl_c, monkeypatch):
    start, run = threading.Thread.start, threading.Thread.run

    def interrupted(thread):
        start(thread)
        raise KeyboardInterrupt

    def late(thread):
        time.sleep(0.05)
        run(thread)

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    monkeypatch.setattr(threading.Thread, "run", late)
    with pytest.raises(KeyboardInterrupt):
        quick(sktopic.LDA, n_jobs=4).fit(LARGE)


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_ctrl_c_stops_a_transform(n_jobs, ctrl_c, monkeypatch):
    model, begun = quick(sktopic.LDA, max_iter=2, n_jobs=n_jobs).fit(LARGE), []
    pause = threading.Event()

    def job(first, *_):
        begun.append(first)
        if first == 20:
            press_ctrl_c()
        pause.wait(0.01)

    monkeypatch.setattr(fold_in, "_CELLS_PER_JOB", 1)
    monkeypatch.setattr(fold_in, "_fold_in", job)
    with pytest.raises(KeyboardInterrupt):
        model.transform(LARGE[:300])
    assert 20 < len(begun) < 300


@every_sampler
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("stage", ["_starting_priors", "_sample", "_count_corpus"])
def test_a_failure_at_any_stage_leaves_the_model_as_it_was(sampler, method, stage, monkeypatch):
    def fail(*_):
        raise MemoryError

    fitted, unfitted = quick(sampler).fit(SMALL[:5]), quick(sampler)
    before = pickle.dumps(fitted)
    monkeypatch.setattr(sampler, stage, fail)
    for model in (fitted, unfitted):
        with pytest.raises(MemoryError):
            getattr(model, method)(SMALL)
    assert pickle.dumps(fitted) == before
    with pytest.raises(NotFittedError):
        unfitted.transform(SMALL)


def threaded_fit(sampler):
    return quick(sampler, max_iter=10, n_jobs=2).fit(LARGE)


@pytest.fixture(scope="module")
def fitted_alone():
    return {sampler: quick(sampler, max_iter=10).fit(LARGE) for sampler in SAMPLERS}


def test_concurrent_fits_and_transforms_give_the_same_bits(fitted_alone):
    with ThreadPoolExecutor(6) as pool:
        for model in pool.map(threaded_fit, SAMPLERS * 2):
            assert_same_model(model, fitted_alone[type(model)])
            shares = list(pool.map(model.transform, [LARGE[:300]] * 3))
            assert np.all(shares == model.transform(LARGE[:300]))


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_a_fork_gives_the_same_bits(fitted_alone):
    threaded_fit(sktopic.DMR)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for model in pool.map_async(threaded_fit, SAMPLERS).get(timeout=300):
            assert_same_model(model, fitted_alone[type(model)])


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_another_fit_does_not_wait_for_it(fitted_alone):
    with regression._one_blas_thread(), multiprocessing.get_context("fork").Pool(1) as pool:
        model = pool.apply_async(threaded_fit, [sktopic.DMR]).get(timeout=300)
    assert_same_model(model, fitted_alone[sktopic.DMR])


def output_of(code, cwd=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in environment}
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=cwd,
        env=inherited | {name: value for name, value in environment.items() if value},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_five_hash_seeds_give_the_same_bits():
    code = """
        import hashlib
        import numpy as np
        from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus

        rng, digest = np.random.default_rng(0), hashlib.sha256()

        def batch(names):
            bylines = [set(rng.choice(names, 3).tolist()) for _ in range(40)]
            labels = {"place": rng.choice(names, 40).tolist(), "year": rng.normal(size=40)}
            return Corpus(rng.poisson(2, (40, 30)), authors=bylines, metadata=labels)

        first, second = batch(list("abcdefgh")), batch(list("efghijklmn"))
        samplers = [each(3, max_iter=10, random_state=0) for each in (LDA, AuthorTopic, DMR)]
        for model in [LSA(3), *samplers]:
            digest.update(model.fit(first).transform(second).tobytes())
            digest.update(model.partial_fit(second).transform(first).tobytes())
        print(digest.hexdigest(), samplers[1].authors_, samplers[2].metadata_names_)
    """
    assert len({output_of(code, PYTHONHASHSEED=str(seed)) for seed in range(1, 6)}) == 1


@pytest.mark.slow
@posix_only
def test_a_read_only_install_with_no_home_on_a_cpu_without_vector_features(tmp_path):
    """Permissions do not bind root, so a file stands wherever a cache folder could go."""
    package = tmp_path / "sktopic"
    shutil.copytree(Path(sktopic.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for source in list(package.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    files = set(tmp_path.rglob("*"))
    code = f"""
        import numpy as np
        import sktopic
        from sktopic._sampling import dense

        assert sktopic.__file__ == {str(package.resolve() / "__init__.py")!r}
        assert dense.sample_tiles.stats.cache_path is None
        assert dense.sample_tiles.targetctx.codegen().magic_tuple()[1:] == ("generic", "")

        topics = np.kron(np.eye(2), np.full(20, 1 / 20))
        counts = np.random.default_rng(0).multinomial(200, topics[[0, 1] * 100])
        corpus = sktopic.Corpus(counts, authors=["a", "b"] * 100, metadata=["x", "y"] * 100)
        for sampler in (sktopic.LDA, sktopic.AuthorTopic, sktopic.DMR):
            model = sampler(2, max_iter=60, n_jobs=2, random_state=0).fit(corpus)
            print(round(model.perplexity(corpus)))
        print(round(sktopic.LSA(2).fit(corpus).explained_variance_ratio_.sum(), 1))
    """
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    found = output_of(code, tmp_path, NUMBA_CPU_NAME="generic", **nowhere)
    assert found.split() == ["20", "20", "20", "0.8"]
    assert set(tmp_path.rglob("*")) == files
