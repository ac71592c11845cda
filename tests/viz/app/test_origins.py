import pytest

from mesa_sociallearn.viz.app.origins import is_own_page


@pytest.mark.parametrize(
    ("host", "origin", "passes"),
    [
        ("127.0.0.1:8765", None, True),
        ("127.0.0.1:8765", "http://127.0.0.1:8765", True),
        ("LocalHost:9000", "http://localhost:9000", True),
        ("[::1]:8765", "http://[::1]:8765", True),
        ("127.0.0.1:8765", "https://proxy.example", True),
        ("proxy.example", "https://proxy.example", True),
        ("127.0.0.1:8765", "http://127.0.0.1:8888", False),
        ("127.0.0.1:8765", "https://other.example", False),
        ("127.0.0.1:8765", "null", False),
        ("127.0.0.1:8765", "http://[", False),
        ("other.example:8765", "http://other.example:8765", False),
        ("localhost.other.example", None, False),
        ("", None, False),
    ],
)
def test_only_the_apps_own_page_passes(host, origin, passes):
    assert is_own_page(host, origin, {"localhost"}, {"proxy.example"}) is passes
