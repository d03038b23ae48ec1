import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from stochopt_bench import registry

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, pytestconfig):
    """No test reads the user's cache or can reach the LIBSVM site."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOCHOPT_BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("STOCHOPT_BENCH_MIRROR", tmp_path_factory.mktemp("no-mirror").as_uri())
        # Compiled code outlasts the session, which saves minutes.
        patch.setenv("NUMBA_CACHE_DIR", str(pytestconfig.rootpath / "build" / "compiled"))
        patch.delenv("STOCHOPT_BENCH_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("STOCHOPT_BENCH_TEST_DATA")
    if not folder:
        pytest.skip("set STOCHOPT_BENCH_TEST_DATA to a folder of LIBSVM files")
    return Path(folder)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It lasts one module, as Playwright's event loop would disturb Dask's."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[*quiet, "--disable-quic", "--no-first-run"]
        )


@pytest.fixture
def open_page(browser):
    """Opens an HTML file. The test fails if the page logs anything or asks for another file."""
    pages, trouble = [], []

    def open_page(path, width=1280, height=800, **options):
        page = browser.new_page(
            offline=True, viewport={"width": width, "height": height}, **options
        )
        pages.append(page)
        address = path.as_uri()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture(autouse=True)
def own_registries():
    """What a test registers ends with it."""
    with registry.scope():
        yield
