"""Following a refusal's advice, as a user would."""

import pytest

from mesa_sociallearn.core.errors import spelling


def follow(read, cause, choice):
    """Check that `read()` is refused for this cause and that the message names `choice`, and then read with it."""
    with spelling() as advised, pytest.raises(ValueError, match=rf"(?s)input\.\w+: .*{cause}") as refusal:
        read()
    for name, value in choice.items():
        assert (name, value) in advised or (name, None) in advised, refusal.value
        assert f"{name}=" in str(refusal.value)
    return read(**choice)
