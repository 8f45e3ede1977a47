"""A framework's own index gives its builds, and not its old copies of other packages."""

import pytest
from support.index import Index


@pytest.fixture
def own(index):
    """As PyTorch's is. The default index has a newer torch, and newer everything else."""
    needs = [f"Requires-Dist: {name}" for name in ("requests", "sympy<2", "triton", "only-there")]
    with Index() as own:
        own.url = f"http://{own.host}/whl/cu128"
        own.add("torch", "2.8.0+cu128", metadata=needs)
        own.add("requests", "2.28.1", metadata=["Requires-Dist: urllib3<2"])
        for name, version in [("certifi", "2022.12.7"), ("urllib3", "1.26"), ("sympy", "1.0")]:
            own.add(name, version)
        own.add("triton", "3.0")
        own.add("only-there")
        index.add("torch", "2.9.0")
        index.add(
            "requests", "2.32.0", metadata=["Requires-Dist: urllib3", "Requires-Dist: certifi"]
        )
        for name, versions in CURRENT.items():
            for version in versions:
                index.add(name, version)
        yield own


CURRENT = {"certifi": ["2026.1.1"], "urllib3": ["2.5"], "sympy": ["1.5", "2.0"], "triton": ["9.0"]}
EXPECTED = {
    "torch": "2.8.0+cu128",
    "triton": "3.0",
    "only-there": "1.0",
    "requests": "2.32.0",
    "certifi": "2026.1.1",
    "urllib3": "2.5",
    "sympy": "1.5",
}


def test_ordinary_packages_are_the_current_ones(stackpin, own):
    stackpin.write_stack(["torch"], indexes=[own.url])
    stackpin("lock", "stack.toml")
    assert stackpin.pins() == EXPECTED
    stackpin.cache = stackpin.cache.with_name("another")
    stackpin("build", "stack.toml", "--frozen")


def test_a_pin_stays_until_it_is_upgraded(stackpin, own):
    stackpin.write_stack(["torch", "requests==2.28.1"], indexes=[own.url])
    stackpin("lock", "stack.toml")
    stackpin.write_stack(["torch"], indexes=[own.url])
    stackpin("lock", "stack.toml")
    assert stackpin.pins()["requests"] == "2.28.1"
    stackpin("lock", "stack.toml", "--upgrade")
    assert stackpin.pins() == EXPECTED


@pytest.mark.parametrize("is_first", [True, False])
def test_a_private_index_still_wins_over_the_default(stackpin, index, own, is_first):
    with Index() as private:
        private.add("ours", "1.0")
        private.add("certifi", "2024.1.1")
        index.add("ours", "99.0")
        indexes = [private.url, own.url] if is_first else [own.url, private.url]
        stackpin.write_stack(["torch", "ours"], indexes=indexes)
        stackpin("lock", "stack.toml")
    assert stackpin.pins() == {**EXPECTED, "ours": "1.0", "certifi": "2024.1.1"}


def test_an_index_with_one_sign_may_be_private(stackpin, index, own):
    own.add("ours", "1.0")
    index.add("ours", "99.0")
    for path, packages in [("team/whl", ["ours"]), ("simple", ["ours", "torch"])]:
        stackpin.write_stack([*packages, "requests"], indexes=[f"http://{own.host}/{path}"])
        stackpin("lock", "stack.toml", "--upgrade")
        assert (stackpin.pins()["ours"], stackpin.pins()["requests"]) == ("1.0", "2.32.0")


def test_a_copy_takes_its_dependencies_along(stackpin, index, own):
    own.add("paired", "1.0", metadata=["Requires-Dist: core==1.0"])
    index.add("paired", "2.0", metadata=["Requires-Dist: core==2.0"])
    for version in ("1.0", "2.0"):
        index.add("core", version)
    stackpin.write_stack(["torch", "paired"], indexes=[own.url])
    stackpin("lock", "stack.toml")
    assert stackpin.pins() == {**EXPECTED, "paired": "2.0", "core": "2.0"}
